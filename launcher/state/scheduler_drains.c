#include "launcher/state/scheduler_drains.h"

static const struct field answer_fields[] = {
    FIELD("Asked", struct drains_answer, asked),
    FIELD("Text", struct drains_answer, text),
};

const struct row_type drains_answer_row =
    RECORD_TYPE("Drained", 1, struct drains_answer, answer_fields);

struct drains_answer drains_answer_load(const struct view *view)
{
    struct drains_answer answer;
    int r = row_load(view->pool, state_path(view, "drained"), &drains_answer_row, &answer,
                     &(struct error){0});

    return r < 0 ? (struct drains_answer){0} : answer;
}

void scheduler_drains_add(const struct view *view, struct outage *outages)
{
    const struct scheduler *scheduler = scheduler_of(view->node.source);
    const char *text = scheduler->drain_of ? drains_answer_load(view).text : NULL;

    for (size_t i = 0; text && i < view->inventory.gres.n; i++) {
        const char *reason = scheduler->drain_of(view->pool, text, &view->inventory.gres.at[i]);
        if (reason && !outages[i].kind)
            outages[i] = (struct outage){OUTAGE_DRAINED, reason, 0};
    }
}
