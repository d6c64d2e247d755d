add_library(osh_base STATIC address.c bytes.c clock.c error.c fields.c io.c memory.c path.c
                            route.c text.c)
