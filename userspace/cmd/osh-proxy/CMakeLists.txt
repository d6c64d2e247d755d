add_executable(osh-proxy channel.c confine.c listeners.c main.c syscalls.c)
target_link_libraries(osh-proxy osh_http osh_dns PkgConfig::libseccomp)
