#include "pam_gres/grant/journal.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

/*
 * An entry is one datagram of KEY=VALUE lines: journald's native protocol. sd_journal_sendv() would
 * leave a socket open in sshd, and loading its library would add half to the time of the prolog.
 */
static const struct sockaddr_un journal = {AF_UNIX, "/run/systemd/journal/socket"};

/* A value is made printable, so that it cannot start a field of its own. */
PRINTF(2) static void add_field(struct text *entry, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *field = pool_vprintf(entry->pool, format, args);
    va_end(args);
    if (!field)
        return;
    make_printable(field);
    text_add(entry, "%s\n", field);
}

static int send_entry(const char *entry)
{
    if (!entry)
        return -ENOMEM;

    AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 ||
        TEMP_FAILURE_RETRY(sendto(fd, entry, strlen(entry), MSG_NOSIGNAL,
                                  (const struct sockaddr *)&journal, sizeof(journal))) < 0)
        return negative_errno();
    return 0;
}

const char *journal_gpu_usage(struct pool *pool, const struct grant *grant)
{
    struct text usage = {.pool = pool};

    EACH (gres, grant->gres, grant->n_gres) {
        if (!gres_is_gpu(gres))
            continue;
        text_separate(&usage, ",");
        text_add(&usage, "%s:%" PRId64 "/%" PRId64, or_else(gres->type, "gpu"), gres->count,
                 max_of(gres->capacity, gres->count));
    }
    return or_else(text_get(&usage), "");
}

int journal_event(struct pool *pool, const struct event *event, const char *format, ...)
{
    struct text entry = {.pool = pool};
    va_list args;

    va_start(args, format);
    const char *message = pool_vprintf(pool, format, args);
    va_end(args);
    if (!message)
        return -ENOMEM;

    add_field(&entry, "MESSAGE=%s%s", event->audit ? "audit: " : "", message);
    add_field(&entry, "PRIORITY=%d", event->priority);
    add_field(&entry, "SYSLOG_IDENTIFIER=pam_gres");
    add_field(&entry, "SYSLOG_FACILITY=10"); /* authpriv */
    add_field(&entry, "GRES_EVENT=%s", event->name);
    add_field(&entry, "GRES_MODE=%s", event->audit ? "audit" : "enforce");
    add_field(&entry, "GRES_USER=%s", event->user);
    add_field(&entry, "GRES_UID=%u", event->uid);
    if (event->reason)
        add_field(&entry, "GRES_REASON=%s", event->reason);
    if (event->service)
        add_field(&entry, "GRES_SERVICE=%s", event->service);
    if (event->grant) {
        add_field(&entry, "GRES_GRANT=%s", event->grant->id);
        add_field(&entry, "GRES_LIST=%s", or_else(grant_describe_gres(pool, event->grant), ""));
        add_field(&entry, "GRES_USAGE=%s", journal_gpu_usage(pool, event->grant));
        add_field(&entry, "GRES_START=%" PRId64, event->grant->start);
    }
    return send_entry(text_get(&entry));
}
