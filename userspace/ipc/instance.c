#include "ipc/instance.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/text.h"

const char *instance_directory(void)
{
    const char *chosen = secure_getenv("OSH_STATE_DIR");
    return chosen && *chosen ? chosen : "/var/lib/osh";
}

struct sockaddr_un instance_address(int directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" INSTANCE_SOCKET,
             directory);
    return address;
}

char *instance_program(const char *name)
{
    char self[4096] = "";
    ssize_t size = readlink("/proc/self/exe", self, sizeof(self) - 1);
    const char *slash = size > 0 ? strrchr(self, '/') : NULL;

    return xformat("%.*s/%s", slash ? (int)(slash - self) : 0, self, name);
}
