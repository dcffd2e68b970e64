/* The checks of `gres check`. They only judge: host.h gathers the host's facts. */
#pragma once

#include "launcher/inventory/inventory.h"
#include "launcher/pamfiles/pam_files.h"
#include "launcher/state/view.h"
#include "launcher/util/findings.h"
#include "pam_gres/policy/policy.h"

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

/* A driver that is slow, silent or broken. */
void check_drivers(struct findings *findings, const struct view *view);
/* Drained, lost and sick GPUs. Until `gresd_runs`, NVIDIA's files need not exist. */
void check_outages(struct findings *findings, const struct view *view, bool gresd_runs);

/* A note for each kind of GPU, on what keeps its shares. */
void check_shares(struct findings *findings, const struct view *view);

/* Reads maui.cfg, and holds it against the inventory. */
void check_maui(struct findings *findings, const struct inventory *inventory,
                const struct file *file);

/* The PAM files of a node that is set up. */
void check_pam(struct findings *findings, const struct pam_directories *in, bool audit);

/* The site's own account rules that can refuse a login, or take it past the module. */
void check_pam_rules(struct findings *findings, const struct pam_directories *in);

/* Scope=job and the memory keys, against what the node's scheduler does. */
void check_login_limits(struct findings *findings, const struct inventory *inventory,
                        const struct policy *policy, enum source source);
