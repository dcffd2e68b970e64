#include "launcher/state/scheduler_drains.h"

#define ANSWER_LIFE (30 * USEC_PER_SEC)

struct answer {
    int64_t asked; /* monotonic */
    const char *text;
};

static const struct field answer_fields[] = {
    FIELD("Asked", struct answer, asked),
    FIELD("Text", struct answer, text),
};

static const struct row_type answer_row = RECORD_TYPE("Drained", 1, struct answer, answer_fields);

static struct answer load(const struct view *view)
{
    struct answer answer;
    int r =
        row_load(view->pool, state_path(view, "drained"), &answer_row, &answer, &(struct error){0});

    return r < 0 ? (struct answer){0} : answer;
}

void scheduler_drains_renew(struct view *view, int64_t patience_usec)
{
    const struct scheduler *scheduler = scheduler_of(view->node.source);
    struct scheduler_context context = view_scheduler_context(view, patience_usec);
    struct answer answer = load(view);

    if (!scheduler->ask_drains || (answer.asked && monotonic_usec() < answer.asked + ANSWER_LIFE))
        return;
    answer.asked = monotonic_usec();
    if (scheduler->ask_drains(&context, &answer.text, &view->error) != -EOPNOTSUPP)
        (void)row_save(view->pool, state_path(view, "drained"), &answer_row, &answer, &view->error);
}

void scheduler_drains_add(const struct view *view, struct outage *outages)
{
    const struct scheduler *scheduler = scheduler_of(view->node.source);
    const char *text = scheduler->drain_of ? load(view).text : NULL;

    for (size_t i = 0; text && i < view->inventory.gres.n; i++) {
        const char *reason = scheduler->drain_of(view->pool, text, &view->inventory.gres.at[i]);
        if (reason && !outages[i].kind)
            outages[i] = (struct outage){OUTAGE_DRAINED, reason, 0};
    }
}
