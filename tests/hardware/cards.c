/* Holds what our code learns of each card's health, links and memory against other sources. */
#include "tests/hardware/hardware.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/inventory/ask_drivers.h"
#include "launcher/inventory/driver_files.h"

/* The value of a key in nvidia-smi's report, below a heading if one is given; "" if it is missing.
 */
static const char *reported(const struct strv *report, const char *heading, const char *key)
{
    EACH_STRING (line, *report) {
        const char *text = *line + strspn(*line, " "), *rest = after_prefix(text, key);
        if (heading)
            heading = streq(text, heading) ? NULL : heading;
        else if (rest && after_prefix(rest + strspn(rest, " "), ": "))
            return strchr(rest, ':') + 2;
    }
    return "";
}

static bool is_one_of(const char *value, const char *const *words)
{
    return word_index(words, value) >= 0;
}

static void compare_health(struct pool *pool, const struct driver_gpu *card)
{
    struct strv report = ask_smi(pool, pool_printf(pool, "-q -i %s", card->uuid));
    const char *action = reported(&report, NULL, "GPU Recovery Action"),
               *remap = reported(&report, "Remapped Rows", "Remapping Failure Occurred"),
               *state = reported(&report, "Fabric", "State"),
               *status = reported(&report, "Fabric", "Status"),
               *persistence = reported(&report, NULL, "Persistence Mode");
    bool is_well = is_one_of(action, (const char *[]){"", "N/A", "None", NULL}) &&
                   !streq(remap, "Yes") &&
                   (is_one_of(state, (const char *[]){"", "N/A", "Not Supported", NULL}) ||
                    (streq(state, "Completed") && streq(status, "Success")));
    struct strv errors = ask_smi(
        pool,
        pool_printf(pool,
                    "-i %s --query-gpu=ecc.errors.uncorrected.volatile.total --format=csv,noheader",
                    card->uuid));

    verdict(report.n && is_well == !card->sickness,
            "%s is %s; nvidia-smi: recovery %s, failed remap %s, fabric %s, %s", card->file,
            or_else(card->sickness, "well"), action, remap, state, status);
    verdict(errors.n == 1 && card->ecc_errors == strtoll(errors.at[0], NULL, 10),
            "%s has %lld uncorrected ECC errors; nvidia-smi: %s", card->file,
            (long long)card->ecc_errors, strv_join(pool, &errors, " "));
    verdict(card->stays_awake == streq(persistence, "Enabled"),
            "%s has persistence mode %d; nvidia-smi: %s", card->file, card->stays_awake,
            persistence);
}

static void compare_links(struct pool *pool, const struct driver_gpu *card)
{
    struct strv lines = ask_smi(pool, pool_printf(pool, "nvlink -s -i %s", card->uuid)),
                remotes = ask_smi(pool, pool_printf(pool, "nvlink -p -i %s", card->uuid));
    const char *theirs = strv_join(pool, &remotes, " ");
    size_t active = 0, named = 0;

    EACH_STRING (line, lines)
        active += ends_with(*line, "GB/s");
    EACH_STRING (peer, card->peers)
        named += strcasestr(theirs, *peer) != NULL;
    verdict(card->peers.n == active && named == active,
            "%s has %zu NVLinks, the first to %s; nvidia-smi: %zu, and %zu of our peers",
            card->file, card->peers.n, card->peers.n ? card->peers.at[0] : "nothing", active,
            named);
}

/* The driver has this file only where the GPU's memory can be a NUMA node. */
static void compare_memory_node(struct pool *pool, const struct driver_gpu *card)
{
    const char *node = driver_field(
        pool, file_value(pool, NVIDIA_PROC "/gpus/%s/numa_status", "", card->pci), "Node");

    verdict(card->memory_node == max_of(strtol(or_else(node, "0"), NULL, 10), 0),
            "%s has memory node %d, where 0 is none; the driver's file: %s", card->file,
            card->memory_node, or_else(node, "none"));
}

void compare_cards(struct pool *pool)
{
    int64_t began = monotonic_usec();
    struct drivers drivers = ask_nvml(pool);
    int64_t took = monotonic_usec() - began;

    verdict(!drivers.fault, "the driver has %s", or_else(drivers.fault, "no fault"));
    verdict(took < DRIVER_HANGS_AFTER, "a question took %lld ms", (long long)took / 1000);
    EACH (card, drivers.gpus, drivers.n_gpus) {
        if (card->is_slice || !card->memory_total)
            continue;
        compare_health(pool, card);
        compare_links(pool, card);
        compare_memory_node(pool, card);
    }
}
