/* Usage: resolve_musl NAME... Prints a line of addresses for each. Linked statically with musl. */
#include <netdb.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
        char text[INET6_ADDRSTRLEN];

        if (getaddrinfo(argv[i], NULL, &hints, &found) != 0)
            return 1;
        for (const struct addrinfo *it = found; it; it = it->ai_next) {
            if (getnameinfo(it->ai_addr, it->ai_addrlen, text, sizeof(text), NULL, 0,
                            NI_NUMERICHOST) == 0)
                printf("%s ", text);
        }
        printf("\n");
        freeaddrinfo(found);
    }
    return 0;
}
