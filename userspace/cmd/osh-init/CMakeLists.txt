add_executable(osh-init command.c git_watch.c main.c services.c supervise.c)
target_link_libraries(osh-init osh_sandbox)
if(NOT OSH_SANITIZE)
    # Skipping the dynamic loader shortens the start of every sandbox.
    target_link_options(osh-init PRIVATE -static-pie)
endif()
