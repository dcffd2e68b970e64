/* Makes the node, the job grants and the fences agree with the world again. */
#include <glob.h>

#include "launcher/broker/burial.h"
#include "launcher/broker/census.h"
#include "launcher/broker/fence.h"
#include "launcher/broker/jobs.h"
#include "launcher/broker/log.h"
#include "launcher/broker/survey.h"
#include "launcher/broker/upkeep.h"
#include "launcher/util/memory.h"
#include "pam_gres/base/quantity.h"

#define DRAFT_SECONDS 30

static const char *const watched[] = {
    POLICY_PATH,      LOCAL_GRES_CONF, "/etc/pam.d/", "/etc/group",
    "/etc/localtime", "/dev/",         "/dev/dri/",   "/dev/nvidia-caps/",
};

static void add_logged_in_users(struct broker *broker, struct census *census)
{
    struct strv slices = cgroup_children(broker->pool, "/user.slice");
    int64_t uid;

    EACH_STRING (slice, slices) {
        const char *number = after_prefix(*slice, "user-");
        if (number && scan_number(&number, &uid) && uid > 0 && uid < UINT32_MAX &&
            streq(number, ".slice"))
            (void)census_user(broker->pool, census, (uid_t)uid);
    }
}

/* One user's trouble does not keep the others from their fences. */
static int sync_fences(struct broker *broker, unsigned how, bool *ret_has_jobs)
{
    struct census census;
    struct error first;

    int result = census_load(&broker->store, &census, &broker->error);
    if (result < 0)
        return result;
    add_logged_in_users(broker, &census);
    EACH (holdings, census.users, census.n_users) {
        *ret_has_jobs |= holdings->n_grants || holdings->damaged_ids.n;
        jobs_forget_buried(broker, holdings->uid);
        int r = fence_sync(broker, holdings->uid, how & RECONCILE_FORCE ? FENCE_FORCE : 0);
        if (r < 0 && result >= 0) {
            result = r;
            error_set(&first, "the fence of uid %u: %s", holdings->uid, broker->error.text);
        }
    }
    if (result < 0)
        broker->error = first;
    return result;
}

/* A writer that is killed leaves its draft behind. */
static void remove_old_drafts(struct broker *broker)
{
    glob_t drafts = {0};
    struct stat status;

    (void)glob(broker_path(broker, "{,queue/,users/*/}.draft-*"), GLOB_BRACE, NULL, &drafts);
    EACH (path, drafts.gl_pathv, drafts.gl_pathc)
        if (lstat(*path, &status) == 0 && status.st_mtime + DRAFT_SECONDS < time(NULL))
            (void)unlink(*path);
    globfree(&drafts);
}

int reconcile(struct broker *broker, unsigned how, struct agenda *agenda)
{
    bool force = how & RECONCILE_FORCE, has_jobs = false;
    const char *notice;

    remove_old_drafts(broker);
    if (survey_node(broker, force) < 0)
        log_problem("%s", broker->error.text);
    EACH (path, watched, ARRAY_SIZE(watched))
        strv_add(broker->pool, &agenda->paths, *path);
    EACH_STRING (path, broker->inventory.inputs)
        strv_add_new(broker->pool, &agenda->paths, *path);

    int r = sync_fences(broker, how, &has_jobs);
    struct error unsynced = broker->error;
    /* An idle node does not bother the scheduler, and a silent scheduler changes nothing. */
    if ((how & RECONCILE_ASK) && (has_jobs || force) &&
        jobs_sync(broker, NULL, UPKEEP_PATIENCE, &notice) < 0)
        log_problem("%s", broker->error.text);
    broker->error = unsynced;
    return r;
}
