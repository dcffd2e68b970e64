/* Which of the runs that yield have to give way, and how long that takes. Pure. */
#pragma once

#include "launcher/state/all_records.h"

/* A longer --signal would let a run that yields keep others waiting for as long as it liked. */
#define LONGEST_YIELD_LEAD 300

/* The seconds from its --signal to SIGTERM. */
static inline int64_t yield_lead(int signal, int64_t signal_lead)
{
    return signal ? min_of(signal_lead, LONGEST_YIELD_LEAD) : 0;
}

/* When it would get SIGTERM if it were told now, or was told before. */
int64_t yielder_soonest_stop(const struct grant *lease, int64_t now);

/* It has not been told to give way, and is not ending. */
static inline bool yielder_is_staying(const struct grant *lease)
{
    return lease->yields && !lease->yields_at && lease->state != GRANT_ENDING;
}

struct yielders {
    struct grant *at; /* the youngest first */
    size_t n;
};

struct yielders yielders_staying(struct pool *pool, const struct all_records *records);

/* Whether what needs their GRES could start with this ledger. */
typedef bool could_start(void *data, const struct ledger *ledger);

/*
 * The fewest that have to go, and of those the youngest. `firm` has none of them booked, and must
 * do. The last call of `test` is one that succeeds for the result.
 */
struct yielders yielders_choose(struct pool *pool, const struct ledger *firm, struct yielders all,
                                could_start *test, void *data);
