include(${PROJECT_SOURCE_DIR}/cmake/Llhttp.cmake)

add_library(osh_http STATIC audit.c authority.c gateway.c head.c http1.c identify.c judge.c opening.c
                            parser.c proxy.c refusal.c relay.c session.c stream.c
                            stream_tls.c resumption.c tls.c trust.c tunnel.c)
target_link_libraries(osh_http PUBLIC osh_compile osh_dns osh_policy osh_base llhttp PkgConfig::jansson
                                      PkgConfig::libnghttp2 wslay PkgConfig::libevent_core PkgConfig::libssl PkgConfig::libcrypto)
