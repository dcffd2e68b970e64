#include "launcher/cli/suggest.h"

#include <ctype.h>

#include "launcher/util/fatal_pool.h"

#define LONGEST_WORD 24

/* The words of Slurm, PBS, task-spooler, pueue and systemctl, and plain English. */
static const struct {
    const char *words, *meant;
} habits[] = {
    {"queue squeue qstat list ls ps jobs stat -l", "status"},
    {"cancel scancel qdel kill stop remove rm delete del free abort -k -r", "release"},
    {"sbatch qsub batch add enqueue", "submit"},
    {"srun exec launch", "run"},
    {"salloc alloc allocate book", "reserve"},
    {"bookings schedule agenda cal", "calendar"},
    {"ssh login bash interactive", "shell"},
    {"sacct accounting finished", "history"},
    {"sreport usage", "report"},
    {"sinfo gpus devices", "inventory"},
    {"scontrol sstat seff inspect describe details -i", "show"},
    {"log cat output", "logs"},
    {"tail follow attach sattach", "logs -f"},
    {"requeue restart rerun resubmit", "retry"},
    {"pause stash suspend qhold", "hold"},
    {"unpause unstash qrls", "unhold"},
    {"urgent promote prioritize switch first -u", "top"},
    {"prolong renew", "extend"},
    {"undrain", "resume"},
    {"maintenance", "drain --all"},
    {"watch monitor", "status --watch"},
    {"join -w", "wait"},
    {"parallel array sweep", "submit --array"},
    {"version", "--version"},
};

/* How many letters must be added, dropped, changed, or swapped with the next. */
static int64_t distance(const char *a, const char *b)
{
    size_t n = strlen(a), m = strlen(b);
    int64_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

    if (n > LONGEST_WORD || m > LONGEST_WORD)
        return INT64_MAX;
    for (size_t i = 0; i <= n; i++)
        for (size_t j = 0; j <= m; j++) {
            if (!i || !j) {
                cost[i][j] = (int64_t)(i + j);
                continue;
            }
            cost[i][j] = min_of(min_of(cost[i - 1][j], cost[i][j - 1]) + 1,
                                cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = min_of(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[n][m];
}

struct nearest {
    int64_t distance; /* the most that still counts */
    struct strv meant;
};

static void consider(struct pool *pool, struct nearest *nearest, int64_t how_far, const char *meant)
{
    if (how_far < nearest->distance)
        *nearest = (struct nearest){how_far, {0}};
    if (how_far == nearest->distance)
        strv_add_new(pool, &nearest->meant, meant);
}

const char *suggest_command(struct pool *pool, const char *word, const struct strv *commands)
{
    char *typed = pool_strdup(pool, or_else(after_prefix(word, "--"), word));
    size_t length = strlen(typed);
    bool is_letter = *typed == '-';
    struct nearest nearest = {is_letter || length < 3 ? 0 : length < 6 ? 1 : 2, {0}};

    for (char *c = typed; *c && !is_letter; c++)
        *c = (char)tolower((unsigned char)*c);
    EACH_STRING (name, *commands)
        consider(pool, &nearest,
                 length > 1 && after_prefix(*name, typed) ? 0 : distance(typed, *name), *name);
    /* A slip in a command's name is likelier than one in a foreign word. */
    bool is_slip = nearest.meant.n;
    EACH (habit, habits, ARRAY_SIZE(habits)) {
        struct strv words = split(pool, habit->words, " ");
        EACH_STRING (each, words) {
            int64_t how_far = distance(typed, *each);
            if (!how_far || (how_far == 1 && length > 4 && !is_slip))
                consider(pool, &nearest, how_far, habit->meant);
        }
    }
    if (nearest.meant.n && (*word != '-' || !nearest.distance))
        return pool_printf(pool, "'%.60s' is not a command; did you mean gres %s?", word,
                           strv_join(pool, &nearest.meant, ", or gres "));
    if (*word == '-')
        return pool_printf(pool,
                           "'%.60s' is not a command; options come after one, as in gres run -G1 "
                           "PROGRAM; see gres --help",
                           word);
    return pool_printf(pool,
                       "'%.60s' is not a command; see gres --help, or to start a program, gres run "
                       "-G1 PROGRAM",
                       word);
}
