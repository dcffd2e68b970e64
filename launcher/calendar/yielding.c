#include "launcher/calendar/yielding.h"

#include <stdlib.h>

#define MOST_TRIALS 300

int64_t yielder_soonest_stop(const struct grant *lease, int64_t now)
{
    return lease->yields_at ? lease->yields_at
                            : now + yield_lead(lease->signal, lease->signal_lead);
}

static int compare_ages(const void *left, const void *right)
{
    const struct grant *a = left, *b = right;
    int order = compare_numbers(b->recorded, a->recorded);

    return order ? order : compare_numbers(lease_number(b->id), lease_number(a->id));
}

struct yielders yielders_staying(struct pool *pool, const struct all_records *records)
{
    struct yielders list = {0};

    EACH_GRANT (lease, records)
        if (yielder_is_staying(lease))
            *PUSH(pool, list.at, list.n) = *lease;
    if (list.n)
        qsort(list.at, list.n, sizeof(*list.at), compare_ages);
    return list;
}

struct choice {
    struct pool *pool;
    const struct ledger *firm;
    struct yielders all;
    could_start *test;
    void *data;
    bool *goes;
    int trials;
};

static bool suffices(struct choice *choice)
{
    struct ledger ledger = ledger_copy(choice->pool, choice->firm);

    for (size_t i = 0; i < choice->all.n; i++)
        if (!choice->goes[i])
            ledger_book(&ledger, &choice->all.at[i]);
    choice->trials++;
    return choice->test(choice->data, &ledger);
}

/* Spares one after the other, the oldest first. None of the rest is needless. Returns how many. */
static size_t spare_the_oldest(struct choice *choice)
{
    size_t count = 0;

    memset(choice->goes, true, choice->all.n);
    for (size_t i = choice->all.n; i-- > 0;) {
        choice->goes[i] = false;
        choice->goes[i] = !suffices(choice);
        count += choice->goes[i];
    }
    return count;
}

/* The next set of the same size, in an order that takes an older run only when it has to. */
static bool next_set(bool *goes, size_t n)
{
    size_t first = 0, gap;

    while (first < n && !goes[first])
        first++;
    for (gap = first; gap < n && goes[gap]; gap++)
        goes[gap] = false;
    if (gap == n)
        return false;
    goes[gap] = true;
    memset(goes, true, gap - first - 1);
    return true;
}

/* One run with two GPUs is fewer than two younger ones with one each. */
static bool find_fewer(struct choice *choice, size_t than)
{
    choice->trials = 0;
    for (size_t size = 1; size < than; size++) {
        memset(choice->goes, false, choice->all.n);
        memset(choice->goes, true, size);
        do {
            if (suffices(choice))
                return true;
        } while (choice->trials < MOST_TRIALS && next_set(choice->goes, choice->all.n));
    }
    return false;
}

struct yielders yielders_choose(struct pool *pool, const struct ledger *firm, struct yielders all,
                                could_start *test, void *data)
{
    struct choice choice = {pool, firm, all, test, data, pool_alloc(pool, all.n, sizeof(bool)), 0};
    struct choice other = choice;
    struct yielders going = {0};

    other.goes = pool_alloc(pool, all.n, sizeof(bool));
    if (!suffices(&choice) && find_fewer(&other, spare_the_oldest(&choice)))
        choice = other;
    (void)suffices(&choice);
    for (size_t i = 0; i < all.n; i++)
        if (choice.goes[i])
            *PUSH(pool, going.at, going.n) = all.at[i];
    return going;
}
