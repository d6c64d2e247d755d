include(${PROJECT_SOURCE_DIR}/cmake/Llhttp.cmake)

add_library(osh_http STATIC
    # Connections
    gateway.c identify.c line.c opening.c proxy.c relay.c session.c stream.c tunnel.c
    # TLS
    authority.c resumption.c stream_tls.c tls.c trust.c
    # Requests, in any version of HTTP
    admission.c audit.c exchange.c fields.c head.c judge.c refusal.c request.c servers.c
    # Each version, towards each side
    http1_client.c http1_server.c parser.c http2.c http2_client.c http2_head.c http2_server.c
    # After an upgrade
    websocket.c websocket_lane.c)
target_link_libraries(osh_http PUBLIC
    osh_compile osh_dns osh_policy osh_base llhttp wslay PkgConfig::jansson PkgConfig::libnghttp2
    PkgConfig::libevent_core PkgConfig::libssl PkgConfig::libcrypto)
