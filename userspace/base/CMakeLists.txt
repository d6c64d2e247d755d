add_library(osh_base STATIC address.c error.c io.c memory.c path.c text.c)
