add_library(osh_config STATIC config.c upstream_proxy.c)
target_link_libraries(osh_config PUBLIC osh_policy osh_base PRIVATE PkgConfig::jansson)
