/* The facts about this machine that `gres check` judges. */
#pragma once

#include "launcher/check/findings.h"
#include "launcher/cli/cli.h"

/* A group that the PAM files exempt, or that the policy names. */
struct named_group {
    const char *name;
    struct place place;
    bool exempt, exists, local;
};

struct host {
    const char *cgroup_problem;
    const char *controllers; /* those that the kernel offers */
    int systemd_version;     /* 0 if it does not answer */
    const char *systemd_problem;
    bool tried; /* a scope with limits was made, which takes root */
    const char *trial_problem;

    bool set_up, before_setup;
    const char *gresd_problem;
    bool removes_ipc;
    bool sshd_skips_pam;
    struct named_group *groups;
    size_t n_groups;
    struct strv docker_users; /* less the exempt */
};

/* `exempt_groups` are those of the PAM files. */
void host_inspect(struct cli *cli, struct broker *broker, const struct strv *exempt_groups,
                  struct host *host);

/* Pure. */
void check_host(struct findings *findings, const struct host *host);
