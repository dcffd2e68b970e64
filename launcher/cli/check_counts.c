/* Whether gres.conf, slurm.conf and the controller agree on what the node has. */
#include <inttypes.h>

#include "launcher/cli/findings.h"
#include "launcher/util/memory.h"

static const char *kind_name(struct pool *pool, const char *name, const char *type)
{
    return type ? pool_printf(pool, "%s:%s", name, type) : name;
}

static bool wants_it(const struct want *want, const struct gres *gres)
{
    return strcaseeq(want->name, gres->name) && (!want->type || strcaseeq(want->type, gres->type));
}

static void check_listed_type(struct findings *findings, const struct slurm_conf *slurm,
                              const char *name)
{
    if (strv_has(&slurm->gres_types, name))
        return;
    finding_add(findings, SEVERITY_ERROR, "gres-types", slurm->place,
                "Gres= has %s, but GresTypes= does not, so Slurm ignores it", name);
    finding_fix(findings, "add %s to GresTypes=", name);
}

/* What the lines of gres.conf, or the devices that slurmd detected, have for an item of Gres=. */
struct offer {
    int64_t count;
    bool any, has_files, has_type;
    struct place place; /* of the last */
};

static void add_to_offer(struct offer *offer, const struct gres *gres)
{
    offer->count += min_of(gres->count, INT64_MAX - offer->count);
    offer->any = true;
    offer->has_files |= gres->files.n > 0;
    offer->has_type |= gres->type != NULL;
    offer->place = gres->place;
}

static struct offer offer_for(const struct inventory *inventory, const struct want *want,
                              bool detected)
{
    struct offer offer = {0};

    EACH (gres, inventory->gres.at, detected ? inventory->gres.n : 0)
        if (wants_it(want, gres))
            add_to_offer(&offer, gres);
    EACH (record, inventory->gres_conf.records, detected ? 0 : inventory->gres_conf.n_records)
        if (wants_it(want, &record->gres))
            add_to_offer(&offer, &record->gres);
    return offer;
}

static void check_want(struct findings *findings, const struct inventory *inventory,
                       const struct want *want)
{
    bool is_gpu = strcaseeq(want->name, "gpu"),
         detected = is_gpu && inventory->gres_conf.autodetect;
    const char *kind = kind_name(findings->pool, want->name, want->type);
    const char *source = detected ? "slurmd detects" : "gres.conf has";
    struct offer offer = offer_for(inventory, want, detected);
    /* A plain count needs no line, or none with Count=: slurm.conf's holds. */
    bool needs_lines = is_gpu || offer.has_files ||
                       offer_for(inventory, &(struct want){.name = want->name}, false).has_files;

    if (!want->type && offer.has_type && !gres_name_is_shared(want->name)) {
        finding_add(findings, SEVERITY_NOTE, "type-erased", inventory->slurm.place,
                    "Gres= gives %s no type, so Slurm drops the types of gres.conf", want->name);
        finding_fix(findings, "to let jobs ask for a type, write Gres=%s:TYPE:COUNT", want->name);
    }
    if (offer.count == want->count || (!needs_lines && offer.count <= 1) ||
        (detected && !inventory->gres.n))
        return;
    bool drains = needs_lines && offer.count < want->count;
    finding_add(findings, drains ? SEVERITY_ERROR : SEVERITY_WARNING, "count-differs",
                drains || detected ? inventory->slurm.place : offer.place,
                "slurm.conf has %" PRId64 " %s and %s %" PRId64 "%s", want->count, kind, source,
                offer.count,
                drains ? ", so Slurm drains the node"
                : offer.has_files && !gres_name_is_shared(want->name)
                    ? ", so the rest are no GRES, and open to everyone"
                    : "");
    if (offer.count)
        finding_fix(findings, "write %s:%" PRId64 " in Gres=, or correct gres.conf", kind,
                    offer.count);
    else
        finding_fix(findings, "give gres.conf a line with Name=%s%s%s and File=, or correct Gres=",
                    want->name, want->type ? " Type=" : "", or_else(want->type, ""));
}

static void check_record(struct findings *findings, const struct inventory *inventory,
                         const struct gres *gres)
{
    bool is_gpu = strcaseeq(gres->name, "gpu"), wanted = !inventory->slurm_conf_path;

    if (is_gpu && inventory->gres_conf.autodetect)
        return;
    if (is_gpu && !gres->files.n) {
        finding_add(findings, SEVERITY_ERROR, "gpu-no-file", gres->place,
                    "this GPU has no File=, so it is left out and nothing can be confined to it");
        finding_fix(findings, "name its device, as in File=/dev/nvidia0, or use AutoDetect=");
    }
    EACH (want, inventory->slurm.gres.at, inventory->slurm.gres.n)
        wanted |= wants_it(want, gres);
    if (wanted)
        return;

    const char *kind = kind_name(findings->pool, gres->name, gres->type);
    finding_add(findings, SEVERITY_WARNING, "type-differs", gres->place,
                "the node's Gres= in slurm.conf has no %s, so Slurm ignores this line", kind);
    finding_fix(findings, "add %s to Gres= at %s:%u, or correct this line", kind,
                inventory->slurm.place.path, inventory->slurm.place.line);
}

void check_counts(struct findings *findings, const struct inventory *inventory)
{
    EACH_STRING (warning, inventory->gres_conf.warnings)
        finding_from_text(findings, SEVERITY_WARNING, "gres-conf", *warning,
                          "correct it; slurmd passes over it");
    EACH (want, inventory->slurm.gres.at, inventory->slurm.gres.n) {
        check_listed_type(findings, &inventory->slurm, want->name);
        check_want(findings, inventory, want);
    }
    EACH (record, inventory->gres_conf.records, inventory->gres_conf.n_records)
        check_record(findings, inventory, &record->gres);
    if (!inventory->gres.n && !inventory->gres_conf.n_records && !inventory->slurm.gres.n) {
        finding_add(findings, SEVERITY_NOTE, "no-gres", NOWHERE,
                    "the node has no GRES, so only CPUs and memory are confined");
        finding_fix(findings, "if it has GPUs, load their driver or list them in %s",
                    inventory->slurm_conf_path ? "gres.conf and Gres=" : LOCAL_GRES_CONF);
    }
}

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
        item->want.count += min_of(want.count, INT64_MAX - item->want.count);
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
        finding_fix(
            findings,
            "restart slurmd, then slurmctld. Slurm 23.02 keeps the old cores even so: drain the "
            "node, take one "
            "GPU out of both files, restart both daemons, put it back and restart them again");
    else
        finding_fix(findings, "give the controller the same slurm.conf and gres.conf, then restart "
                              "slurmctld and slurmd");
}
