#include "tests/unit/reports.h"

#include "launcher/allocate/allocate.h"
#include "tests/unit/support.h"

const char *finding_codes(const struct findings *findings)
{
    static const char initials[] = "EWN";
    struct text text = {.pool = scratch};

    EACH (finding, findings->at, findings->n) {
        assert_true(*finding->cause && *finding->fix);
        text_separate(&text, " ");
        text_add(&text, "%c:%s", initials[finding->severity], finding->code);
        if (finding->place.line)
            text_add(&text, "@%u", finding->place.line);
    }
    return text_get(&text);
}

struct grant *lease_for(struct all_records *records, const struct inventory *inventory,
                        const char *user, const char *id, const char *gres)
{
    struct ledger ledger = ledger_new(scratch, inventory);
    struct allocation allocation;
    struct demand demand;

    EACH_GRANT (grant, records)
        ledger_book(&ledger, grant);
    expect_ok(demand_of_request(scratch, &(struct request){.gres = gres}, &demand, &problem));
    assert_int_equal(allocate(scratch, &ledger, &demand, &allocation), SHORT_OF_NOTHING);

    struct holdings *holdings = all_records_of_user(scratch, records, (uid_t)*user);
    struct grant *lease = PUSH(scratch, holdings->grants, holdings->n_grants);
    *lease = (struct grant){.id = id,
                            .uid = holdings->uid,
                            .user = user,
                            .kind = GRANT_RESERVATION,
                            .state = GRANT_ACTIVE};
    allocation_fill(scratch, inventory, &allocation, lease);
    return lease;
}
