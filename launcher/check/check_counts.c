/* Whether gres.conf and slurm.conf agree on what the node has. */
#include <inttypes.h>

#include "launcher/check/checks.h"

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
    count_add(&offer->count, gres->count);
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
