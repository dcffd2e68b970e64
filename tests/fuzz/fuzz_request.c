/* The values of a REQUEST, and the other small grammars. Every line is tried as each of them. */
#include "launcher/allocate/allocate.h"
#include "launcher/inventory/hostlist.h"
#include "launcher/util/moment.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"
#include "tests/fuzz/fuzz.h"

static void try_quantities(struct pool *pool, const char *text)
{
    struct error error = {0};
    int64_t value, again;

    if (succeeded(parse_count(text, &value, &error), &error))
        require(value >= 0);
    if (succeeded(parse_size(text, &value, &error), &error))
        require(value > 0 && *format_size(pool, value));
    if (succeeded(parse_duration(text, &value, &error), &error))
        require(parse_duration(format_duration(pool, value), &again, &error) >= 0 &&
                again <= value && value - again < 3600);
}

static void try_lists(struct pool *pool, const char *text, struct idset *set)
{
    struct error error = {0};
    struct strv names = {0};
    struct idset again;

    if (succeeded(idset_parse(text, set, &error), &error))
        require(idset_parse(idset_format(pool, set), &again, &error) >= 0 &&
                idset_equal(set, &again));
    (void)succeeded(hostlist_contains(pool, text, "n1234567890123", &error), &error);
    if (succeeded(hostlist_expand(pool, text, 16, &names, &error), &error))
        EACH_STRING (name, names)
            require(hostlist_contains(pool, text, *name, &error) == 1);
}

/* gres sends gresd the list as it prints it, so that must mean the same. */
static void try_wants(struct pool *pool, const char *text)
{
    struct wants wants = {0}, again = {0};
    struct error error = {0};

    if (!succeeded(wants_parse(pool, text, &wants, &error), &error))
        return;
    const char *printed = wants_format(pool, &wants);
    require(wants_parse(pool, printed, &again, &error) >= 0);
    require(streq(wants_format(pool, &again), printed));
}

static void try_request(struct pool *pool, struct ledger *ledger, const struct request *request)
{
    struct error error = {0};
    struct allocation allocation;
    struct demand demand;
    struct grant grant = {0};

    if (!succeeded(demand_of_request(pool, request, &demand, &error), &error) ||
        !succeeded(demand_check(pool, ledger, &demand, &error), &error))
        return;
    enum shortage shortage = allocate(pool, ledger, &demand, &allocation);
    if (shortage) {
        ledger_await(ledger, &demand, shortage);
        return;
    }
    allocation_fill(pool, ledger->inventory, &allocation, &grant);
    ledger_book(ledger, &grant);
    for (size_t i = 0; i < ledger->inventory->gres.n; i++)
        require(ledger->used[i] >= 0 && ledger->used[i] <= ledger->inventory->gres.at[i].count);
}

/* What a refusal names has to read back as the same moment. */
static void try_moment(struct pool *pool, const char *text)
{
    const int64_t now = 1800000000;
    struct error error = {0};
    int64_t moment, again;

    (void)succeeded(month_parse(text, now, &moment, &again, &error), &error);
    if (succeeded(moment_parse(text, now, FUTURE, &moment, &error), &error) && moment >= now &&
        moment < YEAR_10000 - 86400)
        require(moment_parse(moment_format_zoned(pool, moment), now, FUTURE, &again, &error) >= 0 &&
                again == moment);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    struct strv lines = split(&pool, pool_strndup(&pool, (const char *)data, size), "\n");
    struct ledger ledger = ledger_new(&pool, sample_node());
    struct request request = {.cpus = (int)(size % 11), .binding = (enum binding)(size % 3)};
    struct process process;

    for (size_t i = 0; i < lines.n && i < 8; i++) {
        request.gres = lines.at[i];
        try_quantities(&pool, lines.at[i]);
        try_lists(&pool, lines.at[i], &request.indexes);
        try_wants(&pool, lines.at[i]);
        try_moment(&pool, lines.at[i]);
        try_request(&pool, &ledger, &request);
        if (process_parse(lines.at[i], &process))
            require(strnlen(process.name, sizeof(process.name)) < sizeof(process.name));
    }
    return 0;
}
