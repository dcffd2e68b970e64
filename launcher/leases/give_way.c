#include "launcher/leases/give_way.h"

#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/state/terms.h"

int64_t yielders_longest_departure(const struct round *round)
{
    int64_t now = round->timetable.now, longest = 0;

    EACH_GRANT (lease, round->records)
        if (lease->yields)
            longest = max_of(longest, max_of(yielder_soonest_stop(lease, now) - now, 1) +
                                          terms_load(round->view, lease->uid).grace);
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
