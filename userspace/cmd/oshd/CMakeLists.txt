add_executable(oshd adopt.c audit.c authority.c backend.c expiry.c launch.c limits.c main.c methods.c names.c pinned.c proxy.c refresh.c
               quarantine.c revision.c sandbox.c server.c mirrors.c settings.c supervisor.c watch.c)
target_link_libraries(oshd osh_compile osh_ipc osh_kernel osh_sandbox osh_store
                      PkgConfig::libcrypto PkgConfig::libevent_core)
