/* Scope=job: puts a login into its job's extern step. */
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/limits.h"
#include "pam_gres/confine/verify.h"
#include "pam_gres/module/login.h"

#include <fcntl.h>
#include <sched.h>

#define DAEMON_CGROUP "/step_extern/slurm"

/* Returns the job's cgroup, which the daemon's own lies in. */
static const char *reach_step(struct login *login, struct stepd *stepd)
{
    struct pool *pool = &login->pool;
    const char *path = stepd_socket_path(pool, &login->node, login->decision.grant.id);

    if (stepd_connect(stepd, path, &login->error) < 0)
        return NULL;
    const char *own = cgroup_of_process(pool, stepd->pid);
    if (!own || !ends_with(own, DAEMON_CGROUP)) {
        error_set(&login->error, "the job's step daemon is in no cgroup of an extern step");
        return NULL;
    }
    stepd->patience = patience_start(own, LONGEST_WHILE_BUSY);
    error_set(&login->error, "out of memory");
    return pool_strndup(pool, own, strlen(own) - strlen(DAEMON_CGROUP));
}

/* Slurm lists, counts and kills all in the cgroup of the step's task. A user may make others. */
static bool enter_task_cgroup(struct login *login, const char *step)
{
    struct pool *pool = &login->pool;
    struct strv names = {0};
    struct stat status;

    (void)directory_list(pool, pool_printf(pool, CGROUP_ROOT "%s", step), &names, &login->error);
    EACH (name, names.at, names.n) {
        const char *path = pool_printf(pool, CGROUP_ROOT "%s/%s/cgroup.procs", step, *name);
        AUTO_FD int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
        if (fd >= 0 && !streq(*name, "task_special") && fstat(fd, &status) == 0 && !status.st_uid)
            return write(fd, "0", 1) == 1;
    }
    return false;
}

/* The files that gres.conf does not name are as open here as in the job's own steps. */
static int verify_step(struct login *login, const struct scope *scope)
{
    struct pool *pool = &login->pool;
    const char *cgroup = cgroup_of_process(pool, getpid());
    struct node listed = {0};

    if (!cgroup_within(cgroup, scope->cgroup))
        return fail(&login->error, EPERM, "the job's step daemon did not move the login");
    EACH (device, login->node.devices, login->node.n_devices) {
        struct device *copy =
            device->unlisted ? NULL : PUSH(pool, listed.devices, listed.n_devices);
        if (!copy && !device->unlisted)
            return fail_memory(&login->error);
        if (copy)
            *copy = *device;
    }
    int r = verify_only(pool, &listed, &scope->files, &login->error);
    return r < 0 ? r : verify_cpus(pool, cgroup, &login->decision.grant.cpus, &login->error);
}

/* One record serves all of a job's logins. */
static int record_step(struct login *login, const struct scope *scope)
{
    uid_t uid = login->subject.account.uid;
    struct scope known;

    if (store_load_scope(&login->store, uid, scope->unit, &known, &login->error) >= 0 &&
        streq(known.cgroup, scope->cgroup))
        return 0;
    return store_save_scope(&login->store, uid, scope, &login->error);
}

static int add_variables(struct login *login, const struct stepd *stepd)
{
    struct pool *pool = &login->pool;
    /*
     * logind lets only a process in a session release it. Without the id pam_systemd does not try,
     * and logind ends the session when this process exits.
     */
    int r = strv_add(pool, &login->variables, "XDG_SESSION_ID");

    if (r >= 0 && stepd->display)
        r = strv_add(pool, &login->variables,
                     pool_printf(pool, "DISPLAY=localhost:%d.0", stepd->display));
    if (r >= 0 && stepd->xauthority)
        r = strv_add(pool, &login->variables,
                     pool_printf(pool, "XAUTHORITY=%s", stepd->xauthority));
    /* systemctl refuses a manager's private socket if it cannot see the manager's pid. */
    EACH (entry, stepd->namespaces, stepd->n_namespaces)
        if (r >= 0 && entry->type == CLONE_NEWPID)
            r = strv_add(pool, &login->variables, "SYSTEMCTL_FORCE_BUS=1");
    return r < 0 ? fail_memory(&login->error) : 0;
}

static int settle_in(struct login *login, const struct stepd *stepd, const struct scope *scope)
{
    struct decision *decision = &login->decision;

    int r = record_step(login, scope);
    if (r >= 0)
        r = login_check_grants_live(login);
    if (r >= 0)
        r = add_variables(login, stepd);
    if (r < 0)
        return r;
    if (login->settings.of[SET_PIN].value != PIN_NEAR || process_pin(&decision->scope.cpus) < 0)
        decision->scope.cpus = decision->grant.cpus;
    decision->scope.memory = decision->grant.memory;
    return login_enter_namespaces(login, stepd);
}

int login_join_job(struct login *login)
{
    AUTO_STEPD struct stepd stepd = {.fd = -1, .patience = patience_start(NULL, LONGEST_SILENCE)};
    const struct grant *grant = &login->decision.grant;
    struct scope scope = login->decision.scope;
    struct pool *pool = &login->pool;

    const char *job = reach_step(login, &stepd);
    if (!job)
        return 0;
    if (stepd_describe(pool, &stepd, &login->error) < 0)
        return 0;
    if (stepd.uid != grant->uid) {
        error_set(&login->error, "the job's step is that of uid %u", stepd.uid);
        return 0;
    }

    scope = (struct scope){.unit = pool_printf(pool, "job-%s", grant->id),
                           .cgroup = pool_printf(pool, "%s/step_extern/user", job),
                           .in_job = true,
                           .grants = scope.grants,
                           .files = scope.files,
                           .cpus = grant->cpus};
    if (!scope.unit || !scope.cgroup)
        return fail_memory(&login->error);
    int turn =
        stepd_await_turn(&stepd, pool_printf(pool, "%s/lock", login->options.state), &login->error);
    if (turn < 0)
        return 0;
    bool entered = login->node.logins_enter_alone && enter_task_cgroup(login, scope.cgroup);
    int r = stepd_adopt(&stepd, entered ? 0 : getpid(), &login->error);
    close_fd(&turn);
    /* A daemon that wakes up later would take the login out of the scope that it got instead. */
    if (r == -ETIMEDOUT)
        return r;
    if (r < 0 || verify_step(login, &scope) < 0)
        return 0;
    r = settle_in(login, &stepd, &scope);
    return r < 0 ? r : 1;
}
