add_library(osh_client STATIC connect.c discover.c options.c request.c session.c streams.c)
target_link_libraries(osh_client PUBLIC osh_ipc osh_yaml)
