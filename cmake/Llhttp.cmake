# Defines the target llhttp. Debian 12 has no library, but node-llhttp installs its C sources.
pkg_check_modules(libllhttp QUIET IMPORTED_TARGET GLOBAL libllhttp)
if(libllhttp_FOUND)
    add_library(llhttp ALIAS PkgConfig::libllhttp)
    return()
endif()

find_path(LLHTTP_SOURCE_DIR llhttp.c PATHS /usr/share/llhttp)
find_path(LLHTTP_HEADER_DIR llhttp.h PATHS /usr/share/include/llhttp)
if(NOT LLHTTP_SOURCE_DIR OR NOT LLHTTP_HEADER_DIR)
    message(FATAL_ERROR "llhttp is missing: install libllhttp-dev or, on Debian 12, node-llhttp")
endif()
add_library(llhttp STATIC
            ${LLHTTP_SOURCE_DIR}/api.c ${LLHTTP_SOURCE_DIR}/http.c ${LLHTTP_SOURCE_DIR}/llhttp.c)
target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADER_DIR})
# Before version 9, strictness is chosen at compile time and is off by default.
target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
target_compile_options(llhttp PRIVATE -w)
set_target_properties(llhttp PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
