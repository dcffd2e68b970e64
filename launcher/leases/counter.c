#include "launcher/leases/counter.h"

#include "launcher/records/log.h"
#include "launcher/state/lasting.h"
#include "launcher/state/runs.h"
#include "launcher/util/fatal_pool.h"

/* The disk is written once for so many ids, and a reboot skips those that were left. */
#define BLOCK 100

struct counter {
    int64_t last;
    int64_t kept; /* in /run: the `last` that the disk has */
};

static const struct field counter_fields[] = {FIELD("Last", struct counter, last),
                                              FIELD("Kept", struct counter, kept)};
static const struct row_type counter_row =
    RECORD_TYPE("Counter", 1, struct counter, counter_fields);

static struct counter load(struct view *view, const char *path)
{
    struct counter counter;

    return row_load(view->pool, path, &counter_row, &counter, &view->error) < 0
               ? (struct counter){0}
               : counter;
}

/* The names of the records still tell if the disk's counter is lost. */
static int64_t highest_on_record(struct view *view)
{
    struct strv directories = names_in(view->pool, "%s", lasting_path(view, "ended"));
    int64_t highest = load(view, lasting_path(view, "counter")).last;

    EACH_STRING (directory, directories)
        *directory = lasting_path(view, "ended/%s", *directory);
    strv_add(view->pool, &directories, lasting_path(view, "runs"));
    strv_add(view->pool, &directories, state_path(view, "queue"));
    EACH_STRING (directory, directories) {
        struct strv ids = names_in(view->pool, "%s", *directory);
        EACH_STRING (id, ids)
            highest = max_of(highest, lease_number(*id));
    }
    return highest;
}

int lease_next_id(struct view *view, const struct all_records *records, const char **ret)
{
    struct counter counter = load(view, state_path(view, "counter"));
    struct text body = {.pool = view->pool};

    if (!counter.kept)
        counter.last = max_of(counter.last, highest_on_record(view));
    EACH_GRANT (grant, records)
        counter.last = max_of(counter.last, lease_number(grant->id));
    *ret = lease_id(view->pool, ++counter.last);

    if (counter.last > counter.kept) {
        struct counter block = {.last = (counter.last + BLOCK - 1) / BLOCK * BLOCK};
        row_write(&body, &counter_row, &block);
        if (lasting_save(view, lasting_path(view, "counter"), &body, 0755) < 0)
            log_problem("ids may repeat after a reboot: %s", view->error.text);
        else
            counter.kept = block.last;
    }
    return row_save(view->pool, state_path(view, "counter"), &counter_row, &counter, &view->error);
}
