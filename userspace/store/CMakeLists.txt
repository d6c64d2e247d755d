add_library(osh_store STATIC events.c policies.c sandboxes.c store.c)
target_link_libraries(osh_store PUBLIC osh_base PkgConfig::jansson PkgConfig::sqlite3)
