foreach(name bench-open bench-stream)
    add_executable(${name} ${name}.c measure.c)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/selftests)
endforeach()
