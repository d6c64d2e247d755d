/*
 * Connects the caller's standard streams to a command. Only anonymous pipes enter a sandbox as they
 * are: a terminal, file or socket would bring rights of its own, so their bytes are relayed.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "base/io.h"
#include "osh/init.h"

#define RELAY_BUFFER_BYTES 65536
#define RELAYS_MAX 3

struct relay {
    int from, to; /* -1 once it has ended */
    size_t start, end;
    int failure; /* the errno of output that was lost */
    char *buffer;
};

struct streams {
    struct relay input, outputs[2];
    int input_reader;   /* the command's end of the input pipe, to see what it left unread */
    int outer_terminal; /* the stream that the command's terminal shows on, or -1 */
    int master;
    bool is_interactive;
    bool is_viewer; /* of a detached command, whose terminal takes all the streams */
    bool has_left;  /* the viewer has */
    struct termios saved;
};

void streams_init(struct streams *streams, bool is_viewer);

/* For a command that starts on a terminal which nobody watches yet. */
int streams_prepare_detached(struct osh_session_message *request);

/* Fills in the request's streams, and appends the descriptors that go with it. */
int streams_prepare(struct streams *streams, struct osh_session_message *request,
                    struct fd_list *fds);

/* Takes the master of the command's terminal. */
void streams_attach_terminal(struct streams *streams, int master);
void streams_resize(const struct streams *streams);

/* Fills in RELAYS_MAX entries for poll, and acts on them afterwards. */
void streams_watch(const struct streams *streams, struct pollfd *watched);
void streams_pump(struct streams *streams, const struct pollfd *watched);

/* Writes out what the command left, and restores the caller's terminal. Fails if any was lost. */
int streams_finish(struct streams *streams);
