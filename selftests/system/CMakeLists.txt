# Each NAME.c is a program that tests run inside sandboxes; the harness finds it in selftests/.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(selftest_${name} ${source})
    set_target_properties(selftest_${name} PROPERTIES
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/selftests)
endforeach()

# The same job done by other resolvers. osh itself builds without their compilers.
set(resolvers ${CMAKE_CURRENT_SOURCE_DIR}/resolvers)
set(programs ${CMAKE_BINARY_DIR}/selftests)
add_custom_command(OUTPUT ${programs}/resolve_musl DEPENDS ${resolvers}/musl.c
    COMMAND musl-gcc -static -O2 -Wall -o ${programs}/resolve_musl ${resolvers}/musl.c)
add_custom_command(OUTPUT ${programs}/resolve_go DEPENDS ${resolvers}/resolve.go
    COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 GOPROXY=off GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache
            GOPATH=${CMAKE_CURRENT_BINARY_DIR}/go go build -o ${programs}/resolve_go ${resolvers}/resolve.go)
find_program(MUSL_GCC musl-gcc)
find_program(GO go)
if(MUSL_GCC AND GO)
    set(by_default ALL)
endif()
add_custom_target(resolvers ${by_default} DEPENDS ${programs}/resolve_musl ${programs}/resolve_go)
