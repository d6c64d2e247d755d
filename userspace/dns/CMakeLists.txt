add_library(osh_dns STATIC bindings.c message.c name.c resolver.c server.c upstream.c)
target_link_libraries(osh_dns PUBLIC osh_config osh_policy osh_base PkgConfig::libevent_core
                              PRIVATE PkgConfig::libcares)
