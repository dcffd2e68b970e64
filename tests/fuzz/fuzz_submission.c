/* What gres submit sends to gresd, and the lists of ids in it. */
#include "launcher/state/id_ranges.h"
#include "launcher/state/submission.h"
#include "tests/fuzz/fuzz.h"

static void check_list(struct pool *pool, const char *list)
{
    struct strv words = split(pool, list, ",");
    struct id_ranges ranges = id_ranges_of(pool, list);
    struct id_ranges again = id_ranges_of(pool, id_ranges_format(pool, &ranges));

    EACH_STRING (word, words) {
        struct id_range range = id_range_of(*word);
        require(range.first ? range.first > 0 && range.first <= range.last : !range.last);
        require(!range.first || id_ranges_find(&ranges, range.last));
    }
    require(again.n == ranges.n);
    for (size_t i = 0; i < again.n; i++)
        require(again.at[i].first == ranges.at[i].first && again.at[i].last == ranges.at[i].last);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    const char *text = pool_strndup(&pool, (const char *)data, size);
    struct submission asked, again;
    struct error error = {0};

    check_list(&pool, text);
    if (!succeeded(submission_parse(&pool, text, &asked, &error), &error))
        return 0;
    check_list(&pool, asked.after);
    check_list(&pool, asked.after_any);
    require(*asked.launch && asked.most_at_once >= 0);
    EACH (task, asked.tasks.at, asked.tasks.n)
        require(!task->retry_of);

    const char *written = submission_format(&pool, &asked);
    require(submission_parse(&pool, written, &again, &error) >= 0 &&
            again.tasks.n == asked.tasks.n && streq(again.launch, asked.launch) &&
            streq(submission_format(&pool, &again), written));
    return 0;
}
