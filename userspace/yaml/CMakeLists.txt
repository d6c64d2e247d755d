file(GLOB policies CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/policies/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${policies})
foreach(policy ${policies})
    cmake_path(GET policy STEM name)
    file(READ ${policy} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND entries "    {\"${name}\", \"${bytes}\"},\n")
endforeach()
configure_file(shipped.c.in shipped.c @ONLY)

add_library(osh_yaml STATIC bind.c events.c links.c policy_file.c print.c tree.c
            ${CMAKE_CURRENT_BINARY_DIR}/shipped.c)
target_link_libraries(osh_yaml PUBLIC osh_policy PRIVATE PkgConfig::yaml-0.1)
