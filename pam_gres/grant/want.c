#include "pam_gres/grant/want.h"

#include "pam_gres/base/quantity.h"

#define NAME_LIMIT 128

static bool is_name(const char *text)
{
    size_t length = 0;

    for (; text[length]; length++)
        if ((unsigned char)text[length] <= ' ' || (unsigned char)text[length] >= 0x7f)
            return false;
    return length > 0 && length <= NAME_LIMIT && !strpbrk(text, ",:@");
}

static bool parse_slurm_item(char *item, struct want *want)
{
    struct error not_a_count;

    want->name = strsep(&item, ":");
    while (item) {
        const char *part = strsep(&item, ":");
        if (!item && parse_count(part, &want->count, &not_a_count) >= 0)
            break;
        if (strcaseeq(part, "no_consume"))
            want->no_consume = true;
        else if (!want->type && is_name(part))
            want->type = part;
        else
            return false;
    }
    return is_name(want->name);
}

static bool parse_maui_item(char *item, struct want *want)
{
    want->name = strsep(&item, "@");
    return is_name(want->name) && (!item || parse_number(item, INT32_MAX, &want->count));
}

int wants_parse(struct pool *pool, const char *text, struct wants *wants, struct error *error)
{
    bool maui = after_prefix(text, "GRES:") || after_prefix(text, "gres:");
    char *rest = pool_strdup(pool, maui ? text + strlen("GRES:") : text);

    if (!rest)
        return fail_memory(error);
    while (rest) {
        char *item = strsep(&rest, maui ? ":" : ",");
        if (wants->n >= WANTS_LIMIT)
            return fail(error, E2BIG, "a GRES list has a limit of %d items", WANTS_LIMIT);
        struct want *want = PUSH(pool, wants->at, wants->n);
        if (!want)
            return fail_memory(error);
        want->count = 1;
        /* As the first name of a printed list, "gres" would turn it into Maui's form. */
        if (!(maui ? parse_maui_item(item, want) : parse_slurm_item(item, want)) ||
            strcaseeq(want->name, "gres"))
            return fail(error, EINVAL, "'%.80s' is not a GRES list such as %s", text,
                        maui ? "GRES:gpu@1:matlab@2" : "gpu:1 or gpu:a100:2,license:1");
    }
    return 0;
}
