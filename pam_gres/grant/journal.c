#include "pam_gres/grant/journal.h"

#include <inttypes.h>
#include <sys/uio.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

struct entry {
    struct pool *pool;
    struct iovec fields[16];
    int n_fields;
};

PRINTF(2) static void add_field(struct entry *entry, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *field = pool_vprintf(entry->pool, format, args);
    va_end(args);
    if (!field || entry->n_fields == (int)ARRAY_SIZE(entry->fields))
        return;
    make_printable(field);
    entry->fields[entry->n_fields++] = (struct iovec){field, strlen(field)};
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
    struct entry entry = {.pool = pool};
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
    return sd_journal_sendv(entry.fields, entry.n_fields);
}
