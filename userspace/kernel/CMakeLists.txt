add_library(osh_kernel STATIC cgroup.c generations.c kernel.c process.c programs.c socket_destroy.c)
target_link_libraries(osh_kernel PUBLIC osh_base PkgConfig::libbpf PRIVATE osh_bpf)
# The skeleton holds the whole object in one string.
set_source_files_properties(programs.c PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
