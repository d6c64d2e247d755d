add_library(osh_compile STATIC block.c compile.c destinations.c file_trie.c layout.c
            path_patterns.c patterns.c)
target_link_libraries(osh_compile PUBLIC osh_config osh_policy)
