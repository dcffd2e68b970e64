#include "launcher/util/journal_reader.h"

const char *journal_field(struct pool *pool, sd_journal *journal, const char *name)
{
    size_t size, skipped = strlen(name) + 1;
    const void *data;

    if (sd_journal_get_data(journal, name, &data, &size) < 0 || size < skipped)
        return NULL;
    return pool_strndup(pool, (const char *)data + skipped, size - skipped);
}

int64_t journal_time(sd_journal *journal)
{
    uint64_t usec = 0;

    (void)sd_journal_get_realtime_usec(journal, &usec);
    return (int64_t)usec / USEC_PER_SEC;
}

int64_t journal_end_of_boot(struct pool *pool, sd_journal *journal, const char *boot)
{
    sd_journal_flush_matches(journal);
    if (sd_journal_add_match(journal, pool_printf(pool, "_BOOT_ID=%s", boot), 0) < 0 ||
        sd_journal_seek_tail(journal) < 0 || sd_journal_previous(journal) <= 0)
        return 0;
    return journal_time(journal);
}
