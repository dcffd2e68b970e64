#include "launcher/check/gpu_trial.h"

#include <grp.h>
#include <stdlib.h>

#include "launcher/check/cuda.h"
#include "launcher/util/child.h"
#include "pam_gres/confine/scope.h"
#include "pam_gres/grant/environment.h"

#define TRIAL_TIME (60 * USEC_PER_SEC)
#define NOBODY 65534

struct order {
    struct view *view;
    const struct grant *grant;
    bool with_variables;
};

static const struct field trial_fields[] = {
    FIELD("Problem", struct gpu_trial, problem),
    FIELD("Untried", struct gpu_trial, untried),
    FIELD("Uuids", struct gpu_trial, uuids),
};

static const struct row_type trial_row = RECORD_TYPE("Trial", 1, struct gpu_trial, trial_fields);

static int enter_scope(struct view *view, const struct grant *grant)
{
    struct scope scope = {.cpus = grant->cpus};
    AUTO_BUS sd_bus *bus = NULL;

    strv_add(view->pool, &scope.grants, "check");
    grant_add_files(view->pool, grant, &scope.files);
    int r = scope_locate(view->pool, &scope, "/system.slice",
                         unit_scope_name(view->pool, "check", getpid()), &view->error);
    if (r >= 0)
        r = bus_connect_systemd(&bus, &view->error);
    return r < 0 ? r
                 : scope_start(
                       view->pool, bus, &view->node, &scope,
                       (struct new_scope){.description = "gres check --gpus", .pid = getpid()},
                       &view->error);
}

/* Root could create a missing file or capability, where a user would fail. */
static int become_a_user(struct error *error)
{
    struct stat control = {0};
    gid_t group = stat("/dev/nvidiactl", &control) == 0 && control.st_gid ? control.st_gid : NOBODY;

    return setgroups(0, NULL) < 0 || setgid(group) < 0 || setuid(NOBODY) < 0
               ? fail_errno(error, "cannot give up root")
               : 0;
}

static const char *be_child(void *data)
{
    const struct order *order = data;
    struct view *view = order->view;
    struct text body = {.pool = view->pool};
    struct strv variables = {0};
    struct visibility visibility = {
        .style = (enum visible_devices)view->policy.everyone.of[SET_VISIBLE_DEVICES].value};

    (void)clearenv();
    if (order->with_variables)
        (void)grant_environment(view->pool, order->grant, visibility, &variables);
    EACH_STRING (variable, variables)
        if (strchr(*variable, '='))
            (void)putenv(pool_strdup(view->pool, *variable));

    struct gpu_trial trial = {.untried = enter_scope(view, order->grant) < 0 ||
                                         become_a_user(&view->error) < 0};
    int r = trial.untried ? -EIO : cuda_start(view->pool, &trial.uuids, &view->error);
    trial.untried |= r == -ENOPKG;
    trial.problem = r < 0 ? view->error.text : NULL;
    row_write(&body, &trial_row, &trial);
    return record_seal(&body);
}

struct gpu_trial gpu_trial_run(struct view *view, const struct grant *grant, bool with_variables)
{
    struct order order = {view, grant, with_variables};
    struct gpu_trial trial;
    struct record record;
    const char *text;

    if (child_run(view->pool, "CUDA", be_child, &order, monotonic_usec() + TRIAL_TIME, &text,
                  &view->error) < 0 ||
        record_parse(view->pool, "the trial", text, &record, &view->error) < 0 ||
        record_get(&record, &trial_row, &trial, &view->error) < 0)
        return (struct gpu_trial){pool_strdup(view->pool, view->error.text), .untried = true};
    return trial;
}

const char *gpu_trial_fault(struct pool *pool, const struct gpu_trial *trial,
                            const struct gres *gpu)
{
    const char *seen = strv_join(pool, &trial->uuids, ", ");
    /* Without NVML, a slice has a name with slashes, which says nothing of its UUID. */
    const char *uuid = gpu && gpu->uuid && !strchr(gpu->uuid, '/') ? strchr(gpu->uuid, '-') : NULL;

    if (trial->uuids.n > (gpu ? 1 : 0) || (uuid && trial->uuids.n && !strcaseeq(seen, uuid + 1)))
        return pool_printf(pool, "CUDA shows %s, and should show %s", seen,
                           gpu ? or_else(gpu->uuid, "one device") : "none");
    /* With every GPU closed, drivers differ in the error that they give. */
    if (!gpu)
        return trial->untried ? trial->problem : NULL;
    return trial->problem || trial->uuids.n ? trial->problem : "CUDA shows no device";
}
