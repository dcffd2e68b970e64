#include "pam_gres/base/idset.h"

#include "pam_gres/base/text.h"

#define N_WORDS (IDSET_SIZE / 64)

static bool in_range(int id)
{
    return id >= 0 && id < IDSET_SIZE;
}

void idset_add(struct idset *set, int id)
{
    if (in_range(id))
        set->words[id / 64] |= UINT64_C(1) << (id % 64);
}

bool idset_has(const struct idset *set, int id)
{
    return in_range(id) && (set->words[id / 64] >> (id % 64) & 1);
}

int idset_next(const struct idset *set, int from)
{
    for (; in_range(from); from = (from / 64 + 1) * 64) {
        uint64_t rest = set->words[from / 64] >> (from % 64);
        if (rest)
            return from + __builtin_ctzll(rest);
    }
    return -1;
}

int idset_count(const struct idset *set)
{
    int count = 0;
    for (size_t i = 0; i < N_WORDS; i++)
        if (set->words[i])
            count += __builtin_popcountll(set->words[i]);
    return count;
}

bool idset_empty(const struct idset *set)
{
    return idset_next(set, 0) < 0;
}

bool idset_equal(const struct idset *a, const struct idset *b)
{
    return memcmp(a->words, b->words, sizeof(a->words)) == 0;
}

bool idset_within(const struct idset *inner, const struct idset *outer)
{
    struct idset outside = idset_without(inner, outer);
    return idset_empty(&outside);
}

struct idset idset_below(int count)
{
    struct idset set = {0};
    for (int id = 0; id < count && id < IDSET_SIZE; id++)
        idset_add(&set, id);
    return set;
}

void idset_merge(struct idset *set, const struct idset *other)
{
    for (size_t i = 0; i < N_WORDS; i++)
        set->words[i] |= other->words[i];
}

struct idset idset_common(const struct idset *a, const struct idset *b)
{
    struct idset set;
    for (size_t i = 0; i < N_WORDS; i++)
        set.words[i] = a->words[i] & b->words[i];
    return set;
}

struct idset idset_without(const struct idset *a, const struct idset *b)
{
    struct idset set;
    for (size_t i = 0; i < N_WORDS; i++)
        set.words[i] = a->words[i] & ~b->words[i];
    return set;
}

/* Reads digits and moves past them. Returns -1 if there are none, IDSET_SIZE if too large. */
static int read_id(const char **cursor)
{
    int id = -1;
    for (; **cursor >= '0' && **cursor <= '9'; (*cursor)++)
        id = (int)min_of(max_of(id, 0) * 10 + (**cursor - '0'), IDSET_SIZE);
    return id;
}

int idset_parse(const char *text, struct idset *ret, struct error *error)
{
    struct idset set = {0};

    for (const char *cursor = text; *cursor;) {
        int low = read_id(&cursor), high = low;
        if (*cursor == '-') {
            cursor++;
            high = read_id(&cursor);
        }
        if (low < 0 || high < low || (*cursor && (*cursor != ',' || !*++cursor)))
            return fail(error, EINVAL, "'%.60s' is not a list of numbers such as 0-3,8", text);
        if (high >= IDSET_SIZE)
            return fail(error, ERANGE, "'%.60s' goes past the limit of %d", text, IDSET_SIZE - 1);
        for (int id = low; id <= high; id++)
            idset_add(&set, id);
    }
    *ret = set;
    return 0;
}

const char *idset_format(struct pool *pool, const struct idset *set)
{
    struct text text = {.pool = pool};

    for (int low = idset_next(set, 0); low >= 0;) {
        int high = low;
        while (idset_has(set, high + 1))
            high++;
        text_separate(&text, ",");
        text_add(&text, "%d", low);
        if (high > low)
            text_add(&text, "-%d", high);
        low = idset_next(set, high + 1);
    }
    return text_get(&text);
}
