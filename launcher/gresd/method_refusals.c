/* The Refusals method: counts the logins that were refused since the boot. */
#include <stdlib.h>
#include <systemd/sd-journal.h>

#include "launcher/gresd/methods.h"
#include "launcher/records/write_tallies.h"
#include "launcher/state/lasting.h"
#include "launcher/state/tallies.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/journal_reader.h"

/* Only the entries after the cursor are read, so the count does not fall when old ones go. */
static int count_new(struct pool *pool, sd_journal *journal, struct refusals *refusals)
{
    char *cursor = NULL;
    bool any = false;
    int r = 0;

    const char *matches[] = {"_UID=0", "GRES_EVENT=refuse", "GRES_MODE=enforce",
                             pool_printf(pool, "_BOOT_ID=%s", boot_id(pool))};
    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(matches); i++)
        r = sd_journal_add_match(journal, matches[i], 0);
    if (r >= 0 && refusals->cursor)
        r = sd_journal_seek_cursor(journal, refusals->cursor);
    while (r >= 0 && (r = sd_journal_next(journal)) > 0) {
        FATAL_POOL(scratch);
        if (any || !refusals->cursor || sd_journal_test_cursor(journal, refusals->cursor) <= 0)
            refusals_add(pool, refusals, journal_field(&scratch, journal, "GRES_CAUSE"));
        any = true;
    }
    if (r >= 0 && any && (r = sd_journal_get_cursor(journal, &cursor)) >= 0)
        refusals->cursor = pool_strdup(pool, cursor);
    free(cursor);
    return r;
}

int method_refusals(struct exchange *exchange)
{
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;
    struct view *view = exchange->view;
    struct refusals refusals = refusals_load(view);

    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    if (r >= 0)
        r = count_new(view->pool, journal, &refusals);
    return r < 0 ? fail_result(&view->error, r, "cannot read the journal")
                 : refusals_save(view, &refusals);
}
