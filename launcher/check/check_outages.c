/* GRES that are out of service, and a driver that does not answer. */
#include "launcher/check/checks.h"

#include "launcher/state/outages.h"

void check_outages(struct findings *findings, const struct view *view, bool gresd_runs)
{
    const struct gres_list *list = &view->inventory.gres;
    const struct outage *outages = outages_find(view);

    if (view->drivers.silence) {
        finding_add(findings, SEVERITY_WARNING, "driver-silent", NOWHERE, "%s",
                    view->drivers.silence);
        finding_fix(findings, "see dmesg; until it does, an open GPU counts as in use");
    }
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
        } else if (outages[i].kind == OUTAGE_MISSING && gresd_runs && gres->pci &&
                   strstr(outages[i].reason, "/dev/nvidia")) { /* check_files() names the others */
            finding_add(findings, SEVERITY_ERROR, "file-missing", gres->place, "%s", what);
            finding_fix(findings, "create it with nvidia-modprobe, or set ModifyDeviceFiles=1");
        }
    }
}
