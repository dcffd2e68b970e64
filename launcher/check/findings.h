/* What `gres check` finds, and the checks. They only judge: host.h gathers the host's facts. */
#pragma once

#include "launcher/inventory/inventory.h"
#include "launcher/setup/pam_files.h"
#include "launcher/show/json.h"
#include "launcher/show/screen.h"
#include "pam_gres/policy/policy.h"

#define NOWHERE ((struct place){0})

enum severity { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE };

struct finding {
    enum severity severity;
    const char *code; /* stays the same when the words change */
    struct place place;
    const char *cause, *fix;
    struct idset more_lines; /* of the same file, with the same cause */
};

struct findings {
    struct pool *pool; /* a fatal one */
    struct finding *at;
    size_t n;
};

/* Adds a finding with its cause. finding_fix() must follow before the next is added. */
void finding_add(struct findings *findings, enum severity severity, const char *code,
                 struct place place, const char *format, ...) PRINTF(5);
void finding_fix(struct findings *findings, const char *format, ...) PRINTF(2);

/* Makes a finding of a description such as "FILE:LINE: cause; fix". `fix` serves if it has none. */
void finding_from_text(struct findings *findings, enum severity severity, const char *code,
                       const char *text, const char *fix);

int findings_count(const struct findings *findings, enum severity severity);
/* Both put the errors first. */
void findings_draw(struct screen *screen, const struct findings *findings);
json_t *findings_json(const struct findings *findings);

/* Lines of the policy that do not do what they seem to. */
void check_policy(struct findings *findings, const struct policy *policy);
/* MaxGRES= and NoGrant=lease: against the GRES of a node with no scheduler. */
void check_lease_policy(struct findings *findings, const struct inventory *inventory,
                        const struct policy *policy);

/* Cores= and SharedCores=. */
void check_cores(struct findings *findings, const struct inventory *inventory,
                 const struct policy *policy);

/* gres.conf against slurm.conf. */
void check_counts(struct findings *findings, const struct inventory *inventory);
/* The files against what `scontrol show node` printed. */
void check_controller(struct findings *findings, const struct inventory *inventory,
                      const char *output);

/* The device files as they are written; with `here`, also as this machine has them. */
void check_files(struct findings *findings, const struct inventory *inventory, bool here);
/* `found` are the GPUs that the drivers list. */
void check_unlisted(struct findings *findings, const struct inventory *inventory,
                    const struct gres_list *found);

/* Reads maui.cfg, and holds it against the inventory. */
void check_maui(struct findings *findings, const struct inventory *inventory,
                const struct file *file);

/* The PAM files of a node that is set up. */
void check_pam(struct findings *findings, const struct pam_directories *in, bool audit);

/* `unwired` is the severity of a missing hook; as a note, no script of this machine is read. */
void check_slurm_hooks(struct findings *findings, const struct inventory *inventory,
                       enum severity unwired);
void check_torque_hooks(struct findings *findings, const char *mom_priv, enum severity unwired);
