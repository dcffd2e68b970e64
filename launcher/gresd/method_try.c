/* The methods of gres check, whose own trials would not meet gresd's sandbox. */
#include "launcher/db/store.h"
#include "launcher/gresd/methods.h"
#include "launcher/jobs/sync.h"
#include "launcher/records/write_tallies.h"

#define TRIAL_LIFE (30 * USEC_PER_SEC)

struct trial {
    int64_t at; /* monotonic */
    const char *problem;
};

static const struct field trial_fields[] = {FIELD("At", struct trial, at),
                                            FIELD("Problem", struct trial, problem)};
static const struct row_type trial_row = RECORD_TYPE("Trial", 1, struct trial, trial_fields);

/* Users share one outcome for a while, so that none of them can flood what is tried. */
static int try_seldom(struct exchange *exchange, const char *record,
                      int (*attempt)(struct exchange *exchange))
{
    struct view *view = exchange->view;
    const char *path = state_path(view, record);
    struct trial trial;

    if (exchange->caller->uid == 0 ||
        row_load(view->pool, path, &trial_row, &trial, &view->error) < 0 ||
        monotonic_usec() > trial.at + TRIAL_LIFE) {
        int r = attempt(exchange);
        trial = (struct trial){monotonic_usec(),
                               r < 0 ? pool_strdup(view->pool, view->error.text) : NULL};
        (void)row_save(view->pool, path, &trial_row, &trial, &view->error);
    }
    return trial.problem ? fail(&view->error, EIO, "%s", trial.problem) : 0;
}

static int ask_scheduler(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct scheduler_context context = view_scheduler_context(view, UPKEEP_PATIENCE / 2);
    int r = scheduler_of(view->node.source)->try_questions(&context, &view->error);

    scheduler_contact_note(view, r >= 0);
    return r < 0 ? fail_within(&view->error, r, "gresd cannot ask %s",
                               scheduler_info(view->node.source)->title)
                 : 0;
}

int method_try_scheduler(struct exchange *exchange)
{
    const struct node *node = &exchange->view->node;

    return scheduler_of(node->source)->try_questions && node->has_inventory
               ? try_seldom(exchange, "trial", ask_scheduler)
               : 0;
}

static int use_store(struct exchange *exchange)
{
    /* Writers wait while all of it is read, so that is for root alone. */
    return store_try(exchange->view, exchange->call.all && exchange->caller->uid == 0);
}

int method_try_store(struct exchange *exchange)
{
    return try_seldom(exchange, "trial.store", use_store);
}
