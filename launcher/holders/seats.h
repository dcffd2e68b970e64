/* What logind knows of the sessions on the node's seats. */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/text.h"

#define SEATS_DIRECTORY "/run/systemd/seats/"
#define SESSIONS_DIRECTORY "/run/systemd/sessions/"

struct seat_session {
    const char *id;
    uid_t uid;
    const char *type, *class, *service, *state, *remote_host; /* each may be NULL */
};

struct seats {
    struct seat_session *sessions;
    size_t n_sessions;
    bool unreadable; /* there may be more */
};

/* Reads logind's files, and does not call it. */
struct seats seats_load(struct pool *pool);

/* Returns once logind has filed each session that it has begun to make. */
void seats_settle(void);

/* The process to which logind hands the session's screens and keyboards, or 0. */
pid_t session_display_server(struct pool *pool, const char *id);
