/* Whether the controller's Gres= for the node is what the files give. */
#include "launcher/check/checks.h"
#include "launcher/util/fatal_pool.h"

struct item {
    struct want want;
    struct idset sockets;
};

struct items {
    struct item *at;
    size_t n;
};

static struct item *find_item(const struct items *items, const struct want *want)
{
    EACH (item, items->at, items->n)
        if (strcaseeq(item->want.name, want->name) && strcaseeq(item->want.type, want->type))
            return item;
    return NULL;
}

/* Slurm's releases differ on the type and the sockets of shards, so only their count is kept. */
static void add_item(struct pool *pool, struct items *items, struct want want, struct idset sockets)
{
    if (gres_name_is_shared(want.name)) {
        want.type = NULL;
        sockets = (struct idset){0};
    }

    struct item *item = find_item(items, &want);
    if (item) {
        count_add(&item->want.count, want.count);
        idset_merge(&item->sockets, &sockets);
    } else if (want.count) {
        *PUSH(pool, items->at, items->n) = (struct item){want, sockets};
    }
}

/* Reads gpu:a100:4(S:0,2),tape:2. */
static bool parse_items(struct pool *pool, const char *text, struct items *ret)
{
    struct error ignored;

    for (*ret = (struct items){0}; *text && !streq(text, "(null)"); text += *text == ',') {
        size_t length = strcspn(text, "(,");
        struct idset sockets = {0};
        struct wants wants = {0};
        if (ret->n > GRES_RECORDS_LIMIT ||
            wants_parse(pool, pool_strndup(pool, text, length), &wants, &ignored) < 0 || !wants.n)
            return false;
        text += length;
        if (*text == '(') {
            const char *list = after_prefix(text, "(S:"), *end = strchr(text, ')');
            if (!list || !end ||
                idset_parse(pool_strndup(pool, list, (size_t)(end - list)), &sockets, &ignored) < 0)
                return false;
            text = end + 1;
        }
        add_item(pool, ret, wants.at[0], sockets);
    }
    return true;
}

static const char *controller_gres(struct pool *pool, const char *output)
{
    struct strv words = split(pool, output, " \t\r\n");

    /* Reason= and Comment=, which can hold anything, come after it. */
    EACH_STRING (word, words)
        if (after_prefix(*word, "Gres="))
            return *word + strlen("Gres=");
    return NULL;
}

void check_controller(struct findings *findings, const struct inventory *inventory,
                      const char *output)
{
    struct pool *pool = findings->pool;
    const char *theirs = controller_gres(pool, output),
               *ours = inventory_summary(pool, inventory, true);
    struct items known, expected;

    if (!theirs || !parse_items(pool, theirs, &known) || !parse_items(pool, ours, &expected)) {
        finding_add(findings, SEVERITY_NOTE, "controller-unread", NOWHERE,
                    "the controller's Gres= for %s cannot be read", inventory->node);
        finding_fix(findings, "see for yourself that scontrol show node %s has %s", inventory->node,
                    ours);
        return;
    }

    bool counts_agree = known.n == expected.n, sockets_agree = true;
    EACH (item, expected.at, expected.n) {
        const struct item *other = find_item(&known, &item->want);
        counts_agree &= other && other->want.count == item->want.count;
        sockets_agree &= other && idset_equal(&other->sockets, &item->sockets);
    }
    if (counts_agree && sockets_agree)
        return;
    finding_add(findings, SEVERITY_WARNING, counts_agree ? "controller-sockets" : "controller-gres",
                inventory->slurm.place, "the controller has Gres=%s for %s, but the files give %s",
                theirs, inventory->node, *ours ? ours : "none");
    if (counts_agree)
        finding_fix(findings, "restart slurmd, then slurmctld. Slurm 23.02 keeps the old cores "
                              "even so: drain the node, take one GPU out of both files, restart "
                              "both daemons, put it back and restart them again");
    else
        finding_fix(findings, "give the controller the same slurm.conf and gres.conf, then restart "
                              "slurmctld and slurmd");
}
