/* GRES that are out of service, and a driver that is slow, silent or broken. */
#include "launcher/check/checks.h"

#include "launcher/state/outages.h"
#include "pam_gres/base/quantity.h"

#define NOTICEABLY_SLOW (5 * USEC_PER_SEC)
#define PERSISTENCE "enable nvidia-persistenced, which keeps the GPUs started"

void check_drivers(struct findings *findings, const struct view *view)
{
    const struct drivers *drivers = &view->drivers;
    const char *problem = view_driver_problem(view);

    if (problem && (drivers->fault || drivers->hangs || !drivers->silence)) {
        finding_from_text(findings, SEVERITY_ERROR, "driver-down", problem, "see dmesg");
    } else if (drivers->fault) { /* the node's GRES need no such driver */
        finding_from_text(findings, SEVERITY_WARNING, "driver-down", drivers->fault, "see dmesg");
    } else if (drivers->silence) {
        finding_add(findings, SEVERITY_WARNING, "driver-silent", NOWHERE, "%s", drivers->silence);
        finding_fix(findings, "%s; until it answers, an open GPU counts as in use",
                    drivers->hangs ? "see dmesg" : PERSISTENCE);
    } else if (drivers->slowest > NOTICEABLY_SLOW && drivers_wake_gpus(drivers)) {
        finding_add(findings, SEVERITY_WARNING, "driver-slow", NOWHERE,
                    "the GPU driver has taken %s to answer, and each program may wait as long",
                    format_duration(findings->pool, drivers->slowest / USEC_PER_SEC));
        finding_fix(findings, PERSISTENCE);
    }
}

static void check_signs(struct findings *findings, const struct view *view)
{
    EACH (card, view->drivers.gpus, view->drivers.n_gpus) {
        const struct gres *gres = gres_list_with_file(&view->inventory.gres, card->file);
        if (!card->signs || !gres)
            continue;
        finding_add(findings, SEVERITY_WARNING, "gpu-errors", gres->place, "%s %d has %s",
                    gres->name, gres->index, card->signs);
        finding_fix(findings,
                    "it stays in service; see nvidia-smi -q, and reset it when it is idle");
    }
}

void check_outages(struct findings *findings, const struct view *view, bool gresd_runs)
{
    const struct gres_list *list = &view->inventory.gres;
    const struct outage *outages = outages_find(view);

    check_signs(findings, view);
    for (size_t i = 0; i < list->n; i++) {
        const struct gres *gres = &list->at[i];
        if (outages[i].kind == IN_SERVICE || gres_is_shared(gres))
            continue;
        const char *what = outage_describe(findings->pool, gres, &outages[i]);
        if (outages[i].kind == OUTAGE_DRAINED) {
            finding_add(findings, SEVERITY_NOTE, "drained", NOWHERE, "%s", what);
            finding_fix(findings, "gres resume %s:%d puts it back", gres->name, gres->index);
        } else if (outages[i].kind == OUTAGE_LOST) {
            finding_add(findings, SEVERITY_ERROR, "gpu-lost", gres->place, "%s", what);
            finding_fix(findings,
                        "see nvidia-smi and dmesg; it is out of service until it is back");
        } else if (outages[i].kind == OUTAGE_SICK) {
            finding_from_text(findings, SEVERITY_ERROR, "gpu-sick", what, "see nvidia-smi -q");
        } else if (outages[i].kind == OUTAGE_MISSING && gresd_runs && gres->pci &&
                   strstr(outages[i].reason, "/dev/nvidia")) { /* check_files() names the others */
            finding_add(findings, SEVERITY_ERROR, "file-missing", gres->place, "%s", what);
            finding_fix(findings, "create it with nvidia-modprobe, or set ModifyDeviceFiles=1");
        }
    }
}
