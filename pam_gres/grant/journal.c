#include "pam_gres/grant/journal.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

/*
 * An entry is one datagram of KEY=VALUE lines: journald's native protocol. sd_journal_sendv() would
 * leave a socket open in sshd, and loading its library would add half to the time of the prolog.
 */
static const struct sockaddr_un journal = {AF_UNIX, "/run/systemd/journal/socket"};

/* A value is made printable, so that it cannot start a field of its own. NULL adds nothing. */
static void add_field(struct text *entry, const char *name, const char *value)
{
    size_t start = entry->length;

    if (!value)
        return;
    text_add_bytes(entry, name, strlen(name));
    text_add_bytes(entry, value, strlen(value));
    if (!entry->failed)
        make_printable(entry->data + start);
    text_add_bytes(entry, "\n", 1);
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
    int64_t held, whole;

    EACH (gres, grant->gres, grant->n_gres) {
        if (!gres_is_gpu(gres))
            continue;
        gres_part(gres, &held, &whole);
        text_separate(&usage, ",");
        text_add(&usage, "%s:%" PRId64 "/%" PRId64, or_else(gres->type, "gpu"), held, whole);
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

    add_field(&entry, event->audit ? "MESSAGE=audit: " : "MESSAGE=", message);
    /* Facility 10 is authpriv. */
    text_add(&entry, "PRIORITY=%d\nSYSLOG_IDENTIFIER=pam_gres\nSYSLOG_FACILITY=10\nGRES_UID=%u\n",
             event->priority, event->uid);
    add_field(&entry, "GRES_EVENT=", event->name);
    add_field(&entry, "GRES_MODE=", event->audit ? "audit" : "enforce");
    add_field(&entry, "GRES_USER=", event->user);
    add_field(&entry, "GRES_REASON=", event->reason);
    add_field(&entry, "GRES_CAUSE=", event->cause);
    add_field(&entry, "GRES_SERVICE=", event->service);
    add_field(&entry, "GRES_STATUS=", event->status);
    if (event->grant) {
        add_field(&entry, "GRES_GRANT=", event->grant->id);
        add_field(&entry, "GRES_NAME=", event->grant->name);
        add_field(&entry, "GRES_LIST=", or_else(grant_describe_gres(pool, event->grant), ""));
        add_field(&entry, "GRES_USAGE=", journal_gpu_usage(pool, event->grant));
        text_add(&entry, "GRES_START=%" PRId64 "\n", event->grant->start);
    }
    return send_entry(text_get(&entry));
}
