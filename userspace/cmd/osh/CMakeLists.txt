file(GLOB policy_sources CONFIGURE_DEPENDS policy*.c)
add_executable(osh attach.c daemon.c doctor.c exec.c logs.c ls.c main.c one_off.c rm.c run.c thaw.c
               ${policy_sources})
target_link_libraries(osh osh_client)
