/* What gresd does of its own accord on the fake node, and what it then shows of the runs. */
#include "tests/unit/fake/node.h"

#include "launcher/db/store.h"
#include "launcher/ending/end_grant.h"
#include "launcher/runs/mend.h"
#include "launcher/state/turns.h"
#include "launcher/upkeep/tick.h"

const char *after_a_tick(void)
{
    struct all_records records;

    tick(view, &(struct wakeups){0});
    expect_ok(all_records_load(&view->store, &records, &problem));
    EACH_GRANT (grant, &records) {
        if (grant->state != GRANT_ENDING)
            continue;
        expect_done(grant_end(view, grant, AS_MARKED));
        tick(view, &(struct wakeups){0});
    }
    return all_grants();
}

const char *after_upkeep(void)
{
    (void)after_a_tick();
    expect_done(store_keep(view, false));
    expect_done(runs_follow_ends(view));
    return after_a_tick();
}

const char *after_a_reboot(void)
{
    fake_reboot();
    expect_done(runs_mend(view));
    return after_upkeep();
}

const char *after_run(uid_t uid, const char *id, int status)
{
    (void)after_upkeep();
    (void)fake_begin(uid, id);
    fake_exit(uid, id, status);
    return after_upkeep();
}

const char *run_states(uid_t uid, const char *list)
{
    struct id_ranges ranges = id_ranges_of(scratch, list);
    struct strv states = {0};

    EACH (range, ranges.at, ranges.n) {
        for (int64_t number = range->first; number <= range->last; number++) {
            struct run run = run_of(uid, lease_id(scratch, number));
            strv_add(scratch, &states, run_state_names[run_state_of(&run)]);
        }
    }
    return joined(states);
}

const char *listed_queue(void)
{
    struct all_records records;
    struct strv lines = {0};

    expect_ok(all_records_load(&view->store, &records, &problem));
    expect_ok(tickets_load(view, &records, &problem));
    EACH (ticket, records.tickets, records.n_tickets)
        strv_add(scratch, &lines, format("%s: %s", ticket->id, or_else(ticket->waits_for, "-")));
    return strv_join(scratch, &lines, "; ");
}
