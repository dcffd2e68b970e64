#include "launcher/fence/caps.h"

#include "launcher/holders/screens.h"
#include "launcher/inventory/dmem.h"
#include "launcher/inventory/nvml.h"
#include "launcher/inventory/nvml_limits.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/child.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"

#define CAP_PATIENCE (5 * USEC_PER_SEC)
#define RETRY_DELAY (60 * USEC_PER_SEC)
#define UNANSWERED "the driver has not answered"

static const struct field cap_fields[] = {
    FIELD("Cgroup", struct cap, cgroup),
    FIELD("Gpu", struct cap, gpu),
    CHOICE("Way", struct cap, way, KEEPING_NAMES),
    FIELD("Bytes", struct cap, bytes),
    FIELD("Inode", struct cap, inode),
    FIELD("InForce", struct cap, in_force),
    FIELD("Tried", struct cap, tried),
    FIELD("Problem", struct cap, problem),
};

static const struct row_type cap_row = ROW_TYPE("Cap", struct cap, cap_fields);

static struct caps caps_load(struct view *view, uid_t uid)
{
    struct caps caps = {0};
    struct record record;
    struct error ignored;

    if (record_load(view->pool, store_user_path(&view->store, uid, "caps", ""), &record, &ignored) <
            0 ||
        record_list(&record, &cap_row, &caps.at, &caps.n, &ignored) < 0)
        return (struct caps){0};
    EACH (cap, caps.at, caps.n)
        if (!cap->cgroup || !cap->gpu)
            return (struct caps){0};
    return caps;
}

/* A limit that is neither wanted nor in force needs no record. */
static void save(struct view *view, uid_t uid, const struct caps *caps)
{
    struct text body = {.pool = view->pool};
    struct error error;
    size_t count = 0;

    text_add(&body, "Version=1\n");
    EACH (cap, caps->at, caps->n) {
        if (!cap->bytes && !cap->in_force)
            continue;
        row_write(&body, &cap_row, cap);
        count++;
    }
    if (!count)
        store_remove(&view->store, uid, "caps", "");
    else if (store_save_user_record(&view->store, uid, "caps", "", &body, &error) < 0)
        log_problem("%s", error.text);
}

enum keeping caps_way_of(struct view *view, uid_t uid, const struct gres *gpu)
{
    struct caps caps = caps_load(view, uid);

    EACH (cap, caps.at, caps.n)
        if (cap->problem && cap->bytes && streq(cap->gpu, or_else(gpu->region, gpu->uuid)))
            return KEPT_BY_WATCH;
    return gpu->keeping;
}

static bool node_has_caps(const struct view *view)
{
    EACH (gres, view->inventory.gres.at, view->inventory.gres.n)
        if (gres->keeping > KEPT_BY_WATCH || gres->capped)
            return true;
    return false;
}

static const char *limits_of_job(struct view *view, const struct grant *job)
{
    const struct scheduler *scheduler = scheduler_of(job->source);
    struct scheduler_context context = view_scheduler_context(view, 0);
    /* For any job: until the controller answers, a job's shards pass for their whole GPU. */
    const char *cgroup =
        scheduler->cgroup_of_job ? scheduler->cgroup_of_job(&context, job->id) : NULL;

    return cgroup ? file_value(view->pool, CGROUP_ROOT "%s/dmem.max", cgroup) : NULL;
}

/* One user's caps, on their way from the record to what the grants call for. */
struct change {
    struct view *view;
    struct allowances allowances;
    struct caps old, caps;
    bool keeps_old; /* a job is ending, and its own limit may be gone before its logins are */
};

static int plan(struct change *change, uid_t uid)
{
    struct view *view = change->view;
    struct holdings holdings;
    struct places places;

    /* GpuMemory= is about our shares. A job's limit is the scheduler's. */
    if (has_leases(view->node.source) ? !view_keeps_shares(view) : !view_enforces(view))
        return 0;
    int r = store_load_holdings(&view->store, uid, &holdings, &view->error);
    if (r >= 0)
        r = places_load(view, uid, &places);
    if (r < 0)
        return r;
    EACH (grant, holdings.grants, holdings.n_grants) {
        if (KIND(grant)->is_lease || grant->state != GRANT_ENDING)
            allowances_add(view->pool, &view->inventory, grant,
                           KIND(grant)->is_lease ? NULL : limits_of_job(view, grant),
                           &change->allowances);
        else
            change->keeps_old = true;
    }
    /* A desktop draws from the same memory, and must not fail for a share. */
    change->caps = caps_plan(view->pool, &change->allowances, &places,
                             holdings.fenced && !user_has_screens(view, uid));
    return 0;
}

static int64_t inode_of(struct pool *pool, const char *cgroup)
{
    struct stat status;

    return stat(pool_printf(pool, CGROUP_ROOT "%s", cgroup), &status) < 0 ? 0
                                                                          : (int64_t)status.st_ino;
}

static bool is_settled(const struct change *change, const struct cap *old, const struct cap *wanted)
{
    if (!old || old->bytes != wanted->bytes)
        return false;
    if (wanted->way == KEPT_BY_DMEM)
        return !old->problem &&
               dmem_limit_of(change->view->pool, wanted->cgroup, wanted->gpu) == wanted->bytes;
    return !old->problem || (!cap_is_too_low(old, &change->allowances) &&
                             monotonic_usec() < old->tried + RETRY_DELAY);
}

/* Some of the caps of a change. It has room for them all. */
struct batch {
    struct pool *pool;
    struct cap **at;
    size_t n;
};

static struct batch batch_new(struct pool *pool, size_t room)
{
    return (struct batch){pool, (struct cap **)pool_alloc(pool, room, sizeof(void *)), 0};
}

/* In a child. Returns a line for each: its problem, or "-". */
static const char *ask_driver(void *data)
{
    const struct batch *batch = data;
    struct text lines = {.pool = batch->pool};

    EACH (cap, batch->at, batch->n)
        text_add(&lines, "%s\n",
                 or_else(nvml_limit(NVML_LIBRARY, (*cap)->gpu,
                                    pool_printf(batch->pool, CGROUP_ROOT "%s", (*cap)->cgroup),
                                    (*cap)->bytes),
                         "-"));
    return text_get(&lines);
}

static void apply(struct view *view, const struct batch *due)
{
    struct pool *pool = view->pool;
    struct batch for_driver = batch_new(pool, due->n);
    const char *answer = NULL;

    EACH (each, due->at, due->n) {
        struct cap *cap = *each;
        const char *controller = cap->way == KEPT_BY_DMEM ? "dmem" : "misc";
        if (!cgroup_enable(pool, cap->cgroup, controller))
            cap->problem = pool_printf(pool, "cannot enable the %s controller: %s", controller,
                                       strerror(errno));
        else if (cap->way == KEPT_BY_DMEM)
            cap->problem = dmem_limit(pool, cap->cgroup, cap->gpu, cap->bytes);
        else
            for_driver.at[for_driver.n++] = cap;
    }
    /* A child that hangs keeps LOCK_CAPS, so that no second one follows it. */
    if (for_driver.n && !drivers_recall(pool, view->store.directory).hangs)
        (void)child_run(pool, "the driver", ask_driver, &for_driver,
                        monotonic_usec() + CAP_PATIENCE, &answer, &(struct error){0});
    struct strv lines = split(pool, answer, "\n");
    for (size_t i = 0; i < for_driver.n && i < lines.n; i++)
        for_driver.at[i]->problem = streq(lines.at[i], "-") ? NULL : lines.at[i];
}

/* Adds the limits to lift, and returns those to set or lift now. */
static struct batch find_due(struct change *change, bool again)
{
    struct pool *pool = change->view->pool;

    EACH (cap, change->old.at, change->old.n)
        if (cap->in_force && !caps_find(&change->caps, cap->cgroup, cap->gpu) &&
            inode_of(pool, cap->cgroup) == cap->inode)
            *PUSH(pool, change->caps.at, change->caps.n) = (struct cap){
                cap->cgroup, cap->gpu, cap->way, .bytes = change->keeps_old ? cap->bytes : 0};

    struct batch due = batch_new(pool, change->caps.n);
    EACH (cap, change->caps.at, change->caps.n) {
        const struct cap *old = caps_find(&change->old, cap->cgroup, cap->gpu);
        cap->inode = inode_of(pool, cap->cgroup);
        old = old && old->inode == cap->inode ? old : NULL;
        if (!cap->inode) /* the slice of a container that has yet to start */
            continue;
        if (!again && is_settled(change, old, cap)) {
            *cap = *old;
            continue;
        }
        cap->in_force = lower_limit(old ? old->in_force : 0, cap->bytes);
        cap->tried = monotonic_usec();
        cap->problem = UNANSWERED;
        due.at[due.n++] = cap;
    }
    return due;
}

static int settle(struct change *change, struct cap *cap)
{
    struct view *view = change->view;
    const struct cap *old = caps_find(&change->old, cap->cgroup, cap->gpu);

    if (!cap->problem || !streq(cap->problem, UNANSWERED))
        cap->in_force = !cap->problem                     ? cap->bytes
                        : old && old->inode == cap->inode ? old->in_force
                                                          : 0;
    if (!cap->problem || !cgroup_populated(view->pool, cap->cgroup))
        return 0;
    const char *text =
        pool_printf(view->pool, "the limit on the memory of %s was not %s %s: %s", cap->gpu,
                    cap->bytes ? "put on" : "taken off", cap->cgroup, cap->problem);
    if (!old || !streq(old->problem, cap->problem))
        log_problem("%s", text);
    /* A job has no watch to fall back on. */
    bool escapes = !has_leases(view->node.source) && cap->bytes && !cap->in_force;
    return escapes || cap_is_too_low(cap, &change->allowances)
               ? fail(&view->error, EAGAIN, "%s" RETRY_ADVICE, text)
               : 0;
}

int caps_sync(struct view *view, uid_t uid, bool again)
{
    struct change change = {.view = view};

    if (!node_has_caps(view) && access(store_user_path(&view->store, uid, "caps", ""), F_OK) < 0)
        return 0;
    AUTO_FD int lock = lock_take_by(view, LOCK_CAPS, uid, monotonic_usec() + 2 * CAP_PATIENCE);
    int r = lock < 0 && !has_leases(view->node.source) ? lock : plan(&change, uid);
    if (r < 0)
        return r;

    change.old = caps_load(view, uid);
    struct batch due = find_due(&change, again);
    if (!due.n && change.caps.n == change.old.n)
        return 0;
    /* On record first: a limit that nobody knows of would outlive its share. */
    if (lock >= 0) {
        save(view, uid, &change.caps);
        apply(view, &due);
    }
    EACH (cap, due.at, due.n)
        r = (int)min_of(r, settle(&change, *cap));
    if (lock >= 0)
        save(view, uid, &change.caps);
    return r;
}

int caps_sync_for(struct view *view, const struct grant *grant)
{
    int r = caps_sync(view, grant->uid, false);

    EACH (held, grant->gres, grant->n_gres)
        held->capped = held->capped && caps_way_of(view, grant->uid, held) > KEPT_BY_WATCH;
    return r;
}
