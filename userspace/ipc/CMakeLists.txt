add_library(osh_ipc STATIC definition.c instance.c varlink.c)
target_link_libraries(osh_ipc PUBLIC osh_sandbox PkgConfig::jansson)
