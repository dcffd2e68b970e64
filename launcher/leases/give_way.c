#include "launcher/leases/give_way.h"

#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/state/terms.h"

int64_t yielder_soonest_gone(const struct round *round, const struct grant *lease)
{
    int64_t now = round->timetable.now;
    int64_t stop = lower_limit(lease->end, lease->state == GRANT_ENDING && !lease->yields_at
                                               ? now
                                               : yielder_soonest_stop(lease, now));

    return max_of(stop + terms_load(round->view, lease->uid).grace, now + 1);
}

int64_t yielders_longest_departure(const struct round *round)
{
    int64_t longest = 0;

    EACH_GRANT (lease, round->records)
        if (lease->yields)
            longest = max_of(longest, yielder_soonest_gone(round, lease) - round->timetable.now);
    return longest;
}

void yielder_tell(struct round *round, const struct grant *lease, int64_t lead, const char *to)
{
    struct view *view = round->view;
    struct grant *known = all_records_find(round->records, lease->id);
    AUTO_FD int lock = grant_lock(view, known);

    if (lock < 0 || known->yields_at)
        return;
    known->yields_at = grant_now(known) + lead;
    known->yields_to = to;
    if (grant_save(view, known) < 0) {
        log_problem("run %s cannot be told to give way: %s", known->id, view->error.text);
        known->yields_at = 0;
        round->look_again = true;
    }
}
