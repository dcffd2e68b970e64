#include "launcher/records/renew_scheduler_drains.h"

#include "launcher/state/scheduler_drains.h"

#define ANSWER_LIFE (30 * USEC_PER_SEC)

void scheduler_drains_renew(struct view *view, int64_t patience_usec)
{
    const struct scheduler *scheduler = scheduler_of(view->node.source);
    struct scheduler_context context = view_scheduler_context(view, patience_usec);
    struct drains_answer answer = drains_answer_load(view);

    if (!scheduler->ask_drains || (answer.asked && monotonic_usec() < answer.asked + ANSWER_LIFE))
        return;
    answer.asked = monotonic_usec();
    if (scheduler->ask_drains(&context, &answer.text, &view->error) != -EOPNOTSUPP)
        (void)row_save(view->pool, state_path(view, "drained"), &drains_answer_row, &answer,
                       &view->error);
}
