add_executable(osh-load main.c)
target_link_libraries(osh-load osh_client)
