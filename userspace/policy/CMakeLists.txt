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
    bounds.c decision.c endpoint.c files.c middleware.c network.c request.c rest.c target.c
    utf8.c)
# One file a protocol, or several with its name in front
file(GLOB protocols CONFIGURE_DEPENDS git*.c graphql*.c json_rpc*.c mcp*.c websocket*.c)
target_sources(osh_policy PRIVATE ${protocols})
target_link_libraries(osh_policy PUBLIC osh_base PkgConfig::jansson)
