cmake_minimum_required(VERSION 3.25)
project(osh VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    message(FATAL_ERROR "osh's system call tables and tracepoints are written for x86-64 only")
endif()

option(OSH_SANITIZE "Build under AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OSH_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE OSH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes
                    -fstack-protector-strong -fstack-clash-protection
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:-z,relro,-z,now,--as-needed,--gc-sections)
if(OSH_WERROR)
    add_compile_options(-Werror)
endif()
if(OSH_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
else()
    add_compile_options($<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
endif()
include_directories(include userspace)

include(cmake/Libraries.cmake)
enable_testing()

add_subdirectory(bpf)
add_subdirectory(userspace)
add_subdirectory(selftests)
