/* The node that a command looks at: this one, or one that files describe. */
#pragma once

#include "launcher/cli/cli.h"

struct target {
    const char *directory, *node, *topology, *policy;
    const struct policy *coming_policy; /* from gres setup, in place of the installed one */
    bool quick;                         /* do not ask slurmd -G */
    bool wakes_no_gpu;                  /* take the drivers' answer on record */
};

enum { OPTION_CONF = OPTION_FIRST, OPTION_NODE, OPTION_TOPOLOGY, OPTION_POLICY, OPTION_OWN };

/* clang-format off */
#define TARGET_OPTIONS \
    {"conf", required_argument, NULL, OPTION_CONF}, \
    {"node", required_argument, NULL, OPTION_NODE}, \
    {"topology", required_argument, NULL, OPTION_TOPOLOGY}
#define POLICY_OPTION {"policy", required_argument, NULL, OPTION_POLICY}
/* clang-format on */

#define TARGET_HELP \
    "  --conf DIR       read DIR's slurm.conf and gres.conf; needs no root, GPU or gresd\n" \
    "  --node NAME      the node to read them for (default: this host)\n" \
    "  --topology T     its cores: an hwloc XML file, or a string such as 'pack:2 core:24 pu:2'\n"
#define POLICY_HELP "  --policy FILE    this policy, and not the installed one\n"

/* Like cli_option(), but it takes the options above itself. */
int target_option(struct cli *cli, struct target *target);

/* Whether it is about this machine, with its devices and services. */
bool target_is_here(const struct target *target);

/*
 * Reads the policy and builds the inventory from the files. A policy that does not read is no
 * failure, but `ret->policy_problem`.
 */
int target_read(struct cli *cli, const struct target *target, struct view *ret);

/* gresd's view where it has a current one, else the files'. Only gresd's sets `ret->node.name`. */
int target_load(struct cli *cli, const struct target *target, struct view *ret);
