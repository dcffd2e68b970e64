/*
 * Follows the HTTP between one client and Docker, one request at a time, and says what to pass on.
 * Only a container's creation and a second SIGTERM are changed. It makes no system call.
 */
#pragma once

#include <sys/types.h>

#include "launcher/docker/creation.h"
#include "launcher/docker/parser.h"
#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define NO_HTTP2 "the proxy does not pass HTTP/2; use HTTP/1.1, and for gRPC its upgrade at /grpc"

struct bytes {
    const char *at;
    size_t length;
};

enum request_phase {
    REQUEST_HELD,   /* its head, or all of a creation, is kept back until it is whole */
    REQUEST_PASSED, /* its body streams through */
    REQUEST_SENT,
};

struct conversation {
    /* Sets the client's fence and names its slice; NULL for a client who is exempt. */
    int (*find_slice)(void *data, const char **ret, struct error *error);
    /* Gives the container what the client has. A failure refuses the start. */
    int (*place)(void *data, const char *container, struct error *error);
    /* Whether the container gets its SIGTERM from the end of its lease. */
    bool (*is_being_ended)(void *data, const char *container);
    void *data;

    bool tunnel;         /* Docker has left HTTP, as for attach: all bytes pass as they are */
    const char *refusal; /* the last that the client gets */
    bool wants_http2;    /* so the client cannot read the refusal */

    struct pool pool; /* of the present request, as is all below */
    http_parser request, response;
    enum request_phase phase;
    enum deed deed; /* any but DEED_OTHER is held whole */
    const char *container;
    bool has_head, is_whole, in_value, answered;
    struct text held, url, header, headers, body;
};

void conversation_start(struct conversation *talk);
void conversation_free(struct conversation *talk);
/* Whether it takes the client's bytes now. The next request waits for the answer to the last. */
bool conversation_listens(const struct conversation *talk);
/*
 * Takes some of the input, which is not empty, and advances it. `ret` is for Docker, and holds
 * until the next call. After false, send any refusal and close.
 */
bool conversation_take_request(struct conversation *talk, struct bytes *input, struct bytes *ret);
/* All that Docker sends goes to the client as it is. After false, close instead. */
bool conversation_see_response(struct conversation *talk, struct bytes input);
