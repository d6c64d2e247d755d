# Every program goes into one object, which oshd carries inside it as a libbpf skeleton.
find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

set(flags -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-unused-parameter
          -Wno-missing-field-initializers -D__x86_64__ -I${PROJECT_SOURCE_DIR}/include
          -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
if(OSH_WERROR)
    list(APPEND flags -Werror)
endif()

foreach(name connect exec file file_rules file_verdict hello landlock_report lineage packet path_text pinned ports
             unix_socket)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c)
    add_custom_command(OUTPUT ${name}.o
        COMMAND ${BPF_CLANG} ${flags} -MD -MF ${name}.d -c ${source} -o ${name}.o
        DEPENDS ${source} DEPFILE ${name}.d)
    list(APPEND objects ${name}.o)
endforeach()

add_custom_command(OUTPUT programs.skel.h
    COMMAND ${BPFTOOL} gen object programs.o ${objects}
    COMMAND ${BPFTOOL} gen skeleton programs.o name programs > programs.skel.h
    DEPENDS ${objects} BYPRODUCTS programs.o)
add_custom_target(bpf_skeleton DEPENDS programs.skel.h)

add_library(osh_bpf INTERFACE)
target_include_directories(osh_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(osh_bpf bpf_skeleton)
