find_package(PkgConfig REQUIRED)
foreach(library jansson yaml-0.1 sqlite3 libbpf libseccomp libcrypto libssl libevent_core
                libcares libnghttp2 cmocka)
    pkg_check_modules(${library} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${library})
endforeach()
