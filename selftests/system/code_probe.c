/* Takes steps, each a verb and a path, and prints "ok" or the error of each on one line. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

static int read_file(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int write_file(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static int map_code(const char *path)
{
    return mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, read_file(path), 0) == MAP_FAILED
               ? -1
               : 0;
}

static int protect_code(const char *path)
{
    return mprotect(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, read_file(path), 0), PAGE,
                    PROT_READ | PROT_EXEC);
}

/* Takes a child's exit status as its errno. */
static int await(pid_t child)
{
    int status = 0;

    waitpid(child, &status, 0);
    errno = WEXITSTATUS(status);
    return errno ? -1 : 0;
}

static int run_from_memory(const char *path)
{
    int copy = memfd_create("copy", 0);

    sendfile(copy, read_file(path), NULL, 1 << 24);
    pid_t child = fork();
    if (child == 0) {
        fexecve(copy, (char *[]){"copy", NULL}, environ);
        _exit(errno);
    }
    return await(child);
}

/* The tracer lets go before the child opens the file, as one that had planted code would. */
static int read_once_traced(const char *path)
{
    pid_t child = fork();

    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        _exit(read_file(path) < 0 ? errno : 0);
    }
    waitpid(child, NULL, 0);
    ptrace(PTRACE_DETACH, child, 0, 0);
    return await(child);
}

/* A child reads the file, and then we try to trace it. */
static int trace_reader(const char *path)
{
    pid_t child = fork();

    if (child == 0) {
        read_file(path);
        raise(SIGSTOP);
        _exit(0);
    }
    waitpid(child, NULL, WUNTRACED);
    int r = (int)ptrace(PTRACE_SEIZE, child, 0, 0), cause = errno;
    kill(child, SIGKILL);
    errno = cause;
    return r;
}

static int read_in_child_program(const char *path)
{
    pid_t child = fork();

    if (child == 0) {
        execl("/usr/bin/cmp", "cmp", "-s", path, path, NULL);
        _exit(errno);
    }
    return await(child) < 0 ? (errno = EACCES, -1) : 0;
}

static const struct {
    const char *verb;
    int (*run)(const char *path);
} steps[] = {
    {"read", read_file},        {"write", write_file},
    {"map", map_code},          {"protect", protect_code},
    {"memfd", run_from_memory}, {"traced", read_once_traced},
    {"trace", trace_reader},    {"child", read_in_child_program},
};

int main(int argc, char **argv)
{
    for (int word = 1; word + 1 < argc; word += 2) {
        size_t i = 0;
        while (strcmp(steps[i].verb, argv[word]) != 0) {
            if (++i == sizeof(steps) / sizeof(steps[0]))
                return 2;
        }
        printf("%s%s", word > 1 ? " " : "",
               steps[i].run(argv[word + 1]) < 0 ? strerrorname_np(errno) : "ok");
    }
    return 0;
}
