#include "launcher/cli/ids.h"

#include <inttypes.h>
#include <stdio.h>

#include "launcher/state/id_ranges.h"
#include "launcher/util/fatal_pool.h"

static const char *checked_word(struct cli *cli, const char *word)
{
    char *upper = pool_strdup(cli->pool, word);

    for (char *letter = upper; (letter = strchr(letter, 'l'));)
        *letter = 'L';
    struct id_range range = id_range_of(upper);
    if (range.first)
        return id_range_format(cli->pool, range);
    if (!grant_name_valid(word))
        cli_usage(cli, "'%.60s' is not the id of a job or lease", word);
    if (*upper == 'L' && strchr(upper, '-') && !upper[strspn(upper, "L-0123456789")])
        cli_usage(cli, "'%.60s' is not a range like L5-L9, with the lower id first", word);
    return word;
}

/* With line ends too, for "$(gres submit --array=0-9 ...)" in quotes. */
const char *id_argument(struct cli *cli, const char *word)
{
    struct strv ids = split(cli->pool, word, ",\n");

    if (word && !ids.n)
        strv_add(cli->pool, &ids, word);
    EACH_STRING (id, ids)
        *id = checked_word(cli, *id);
    return word ? strv_join(cli->pool, &ids, ",") : NULL;
}

const char *ids_fitted(struct cli *cli, const char *list)
{
    if (!list || strlen(list) <= ID_LIST_LIMIT)
        return list;
    struct strv words = split(cli->pool, list, ",");
    struct id_ranges ranges = {0};

    EACH_STRING (word, words) {
        struct id_range range = id_range_of(*word);
        if (!range.first)
            cli_usage(cli, "'%.60s' is not the id of a lease", *word);
        id_ranges_add(cli->pool, &ranges, range.first);
        ranges.at[ranges.n - 1].last = range.last;
    }
    list = id_ranges_format(cli->pool, &ranges);
    if (strlen(list) > ID_LIST_LIMIT)
        cli_usage(cli, "the ids are over the limit of %d bytes; give ranges, such as L5-L900",
                  ID_LIST_LIMIT);
    return list;
}

const char *ids_of_arguments(struct cli *cli)
{
    struct strv ids = {0};

    for (int i = optind; i < cli->argc; i++)
        strv_add_new(cli->pool, &ids, id_argument(cli, cli->argv[i]));
    return ids.n ? ids_fitted(cli, strv_join(cli->pool, &ids, ",")) : NULL;
}

static struct strv present_in(struct cli *cli, struct id_range range, bool with_waiting)
{
    struct store store = {cli->pool, STATE_DIRECTORY};
    struct strv waiting =
                    with_waiting ? names_in(cli->pool, STATE_DIRECTORY "/queue") : (struct strv){0},
                ids = {0};
    bool takes_anyones = with_waiting && getuid() == 0;
    struct all_records records;
    struct ticket ticket;

    (void)all_records_load(&store, &records, &cli->error);
    EACH_GRANT (grant, &records)
        if (id_range_has(range, lease_number(grant->id)) && grant->state != GRANT_ENDING &&
            (takes_anyones || grant->uid == getuid()))
            strv_add(cli->pool, &ids, grant->id);
    EACH_STRING (id, waiting)
        if (id_range_has(range, lease_number(*id)) && !all_records_find(&records, *id) &&
            ticket_load(&store, *id, &ticket, &cli->error) >= 0 &&
            (takes_anyones || ticket.uid == getuid()))
            strv_add(cli->pool, &ids, *id);
    return ids;
}

struct strv ids_present(struct cli *cli, const char *list, bool with_waiting)
{
    struct strv words = split(cli->pool, list, ","), ids = {0};

    EACH_STRING (word, words) {
        struct id_range range = id_range_of(*word);
        struct strv found =
            range.first < range.last ? present_in(cli, range, with_waiting) : (struct strv){0};
        /* gresd says what is wrong with a word that names nothing. */
        if (!found.n)
            strv_add(cli->pool, &found, *word);
        EACH_STRING (id, found)
            strv_add(cli->pool, &ids, *id);
    }
    return ids;
}

void ids_print(struct pool *pool, const char *list)
{
    struct id_ranges ranges = id_ranges_of(pool, list);

    EACH (range, ranges.at, ranges.n)
        for (int64_t number = range->first; number <= range->last; number++)
            printf("L%" PRId64 "\n", number);
}
