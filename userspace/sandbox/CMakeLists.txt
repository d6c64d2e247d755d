# The filter is compiled now, so that starting a sandbox needs no libseccomp.
add_executable(syscall_filter_generator syscall_filter_generator.c)
target_link_libraries(syscall_filter_generator osh_base PkgConfig::libseccomp)
set_target_properties(syscall_filter_generator PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT syscall_filters.h
    COMMAND syscall_filter_generator > syscall_filters.h
    DEPENDS syscall_filter_generator)

add_library(osh_sandbox STATIC confine.c generated.c grants.c identity.c java_store.c landlock.c
            mount_table.c spec.c view.c walk.c syscall_filters.h)
target_include_directories(osh_sandbox SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# osh-init is static, so it takes this one file of compile/ rather than that library's dependencies.
target_sources(osh_sandbox PRIVATE ../compile/layout.c)
target_link_libraries(osh_sandbox PUBLIC osh_base)
