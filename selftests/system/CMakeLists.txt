# Each NAME.c is a program that tests run inside sandboxes; the harness finds it in selftests/.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(selftest_${name} ${source})
    set_target_properties(selftest_${name} PROPERTIES
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/selftests)
endforeach()
