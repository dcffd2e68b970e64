/* The facts about this machine that `gres check` judges. */
#pragma once

#include "launcher/pamfiles/pam_files.h"
#include "launcher/state/view.h"
#include "launcher/util/findings.h"
#include "launcher/util/systemd_version.h"

/* A group that the PAM files exempt, or that the policy names. */
struct named_group {
    const char *name;
    struct place place;
    bool exempt, exists, local;
};

/* A user's login processes that are outside the user's slice. */
struct unfenced {
    uid_t uid;
    const char *user;
    struct strv pids;
};

/* gres setup's drop-in for the scopes that tmux 3.4 and later make of their panes. */
#define TMUX_DROP_IN "/etc/systemd/user/tmux-spawn-.scope.d/90-pam-gres.conf"

#define SELINUX_MODULE "/usr/share/selinux/packages/pam_gres.cil"

struct selinux {
    bool enforcing;
    bool lacks_module; /* it is on, and its policy does not have ours */
    bool mislabelled;  /* it has, but the records are from before that */
};

struct docker {
    bool set_up;                /* by gres setup --docker */
    bool bypassed;              /* and yet its socket does not lead to the proxy */
    const char *driver_problem; /* no container can be fenced */
    const char *own_parent;     /* the daemon's cgroup-parent, or NULL */
    struct strv users;          /* the docker group, less the exempt */
    struct strv outside;        /* the containers that are in no user's slice */
    struct strv unfenced;       /* those in the slice of a user who should have a fence */
};

struct host {
    bool quick; /* nothing is tried, and neither the scheduler nor the directory is asked */
    struct selinux selinux;
    const char *cgroup_problem;
    const char *controllers; /* those that the kernel offers */
    int systemd_version;     /* 0 if it does not answer */
    const char *systemd_problem;
    bool tried; /* a scope with limits was made, which takes root */
    const char *trial_problem;

    bool set_up, before_setup, audit;
    const char *pam_problem; /* a PAM file does not read */
    const char *gresd_problem;
    const char *inventory_problem; /* why gresd has not taken the inventory */
    struct strv outlived;          /* each grant with a GRES that the inventory has lost */
    const char *store_problem;
    bool has_leases, run_is_full;
    const char *scheduler_problem; /* of gresd's own questions */
    bool slurmd_stopped;
    bool removes_ipc;
    bool tmux_moves_panes;
    bool sshd_skips_pam;
    const char *sshd_service; /* its PAMServiceName, if the module does not serve that */
    struct unfenced *unfenced;
    size_t n_unfenced;
    bool exempts_logins; /* some logins are exempt though their users are not */
    struct strv locked_out;
    const struct pam_step *refusing_rule;
    struct named_group *groups;
    size_t n_groups;
    struct docker docker;
    struct strv hub_servers; /* of JupyterHub, outside their users' slices: "alice (pid 12)" */
};

/* `exempt_groups` are those of the PAM files. */
void host_inspect(struct view *view, const struct strv *exempt_groups, struct host *host);

/* The part of that which is about the users. */
void host_inspect_logins(struct view *view, struct host *host);

/* The part that is about Docker and JupyterHub. */
void host_inspect_daemons(struct view *view, struct host *host);
/* Whether a process is of a login or a cron job, and in neither a fence nor a job. Pure. */
bool is_unfenced_login(struct pool *pool, const char *cgroup, uid_t uid, int64_t login_uid);

/* Takes what `sshd -T` printed. */
void host_read_sshd(struct pool *pool, const struct pam_directories *in, const char *settings,
                    struct host *host);

/* Pure. */
void check_host(struct findings *findings, const struct host *host);
