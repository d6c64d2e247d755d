add_library(osh_policy STATIC
    # Reading and validation
    policy.c schema_endpoint.c schema_extensions.c schema_hosts.c schema_middleware.c
    schema_paths.c check_endpoint.c check_matchers.c overlap.c enforceable.c expiry.c
    node.c pool.c suggest.c type.c
    # Changes to a document
    update.c update_requests.c update_words.c
    # Patterns
    automaton.c glob_compile.c glob_match.c host.c
    # Decisions
    bounds.c endpoint.c files.c network.c rest.c target.c)
target_link_libraries(osh_policy PUBLIC osh_base PkgConfig::jansson)
