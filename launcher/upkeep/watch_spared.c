#include "launcher/upkeep/watch_spared.h"

#include <signal.h>
#include <syslog.h>

#include "launcher/ending/end_plan.h"
#include "launcher/holders/desktops.h"
#include "launcher/holders/screens.h"
#include "launcher/holders/spared.h"
#include "launcher/holders/strays.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/state/all_records.h"
#include "pam_gres/confine/cgroup.h"

#define WATCH_INTERVAL (2 * USEC_PER_SEC)
#define SEARCH_INTERVAL (60 * USEC_PER_SEC)
#define SEARCH_TIME USEC_PER_SEC
#define DESKTOP_SEARCH_TIME (5 * USEC_PER_SEC)
#define LONGEST_BLIND (60 * USEC_PER_SEC)

/* One user. */
struct watch {
    struct view *view;
    uid_t uid;
    struct strv cgroups; /* the slice, and the scopes of jobs outside it */
    struct spared spared;
    struct sparing sparing;
    struct desktops desktops;
    struct drivers work; /* the drivers' answer, less the desktops' drawing */
    struct strv open;    /* the record's files that the user neither holds now nor has as screens */
    struct strv barred; /* those of them, and of the screens, on which a context ends its process */
    struct strv taken;  /* those of the barred files that another user holds */
    bool screen_is_taken;
    bool is_ending; /* a grant of the user's, whose holders are not spared yet */
};

static void sort_files(struct watch *watch, const struct all_records *records)
{
    struct pool *pool = watch->view->pool;
    struct strv *own = &watch->sparing.kept, ending = {0}, others = {0};

    EACH_GRANT (grant, records) {
        grant_add_files(pool, grant,
                        grant->uid != watch->uid       ? &others
                        : grant->state == GRANT_ENDING ? &ending
                                                       : own);
    }
    EACH_GRANT (grant, records)
        if (grant->uid != watch->uid)
            sparing_add_released(pool, &watch->sparing, grant);
    watch->is_ending = ending.n;

    struct strv screens = screens_load(watch->view, watch->uid).files, allowed = {0};
    strv_add_except(pool, &allowed, own, &allowed);
    strv_add_except(pool, &allowed, &screens, &allowed);
    strv_add_except(pool, &watch->open, &watch->spared.released, &allowed);
    /* A grant that is ending has its grace. */
    strv_add_except(pool, &watch->barred, &watch->open, &ending);
    strv_add_except(pool, &watch->open, &watch->spared.early, &allowed);
    EACH_STRING (file, others) {
        bool is_screen = strv_has(&screens, *file) && !strv_has(own, *file);
        watch->screen_is_taken |= is_screen;
        if (is_screen || strv_has(&watch->open, *file))
            strv_add(pool, &watch->taken, *file);
    }
    strv_add_except(pool, &watch->barred, &watch->taken, &(struct strv){0});
}

static void kill_all(struct watch *watch, struct holders holders, const char *why)
{
    struct event event = {.name = "kill", .priority = LOG_NOTICE, .uid = watch->uid, .reason = why};

    EACH (holder, holders.at, holders.n) {
        if (process_send(holder->process.id, SIGKILL))
            (void)journal_event(
                watch->view->pool, &event,
                "killed process %d (%s) of uid %u, which had %s without a grant: %s",
                holder->process.id.pid, holder->process.name, watch->uid, holder->files.at[0], why);
    }
}

/* A context that names no living process is more likely that of the GPU's new holder. */
static bool is_seen_not_to_use_it(void *data, const struct holder *holder)
{
    struct watch *watch = data;

    return desktop_only_draws(&watch->desktops, holder) || is_to_be_spared(&watch->sparing, holder);
}

static struct holders search_cgroups(struct watch *watch, const struct strv *files, bool to_kill)
{
    int64_t patience = watch->screen_is_taken ? DESKTOP_SEARCH_TIME : SEARCH_TIME;
    struct search search = {.pool = watch->view->pool,
                            .deadline = monotonic_usec() + patience,
                            .overlooks = to_kill ? is_seen_not_to_use_it : NULL,
                            .data = watch};

    EACH_STRING (file, *files)
        search_add_file(&search, &watch->view->node, *file);
    struct holders all = {0};
    EACH_STRING (cgroup, watch->cgroups) {
        struct holders found = holders_in_cgroup(&search, *cgroup, &(struct strv){0});
        EACH (holder, found.at, found.n)
            *PUSH(search.pool, all.at, all.n) = *holder;
        all.evasive |= found.evasive;
        all.cut_off = or_else(all.cut_off, found.cut_off);
    }
    return all;
}

/* The files of other users' GPUs about whose contexts the driver says nothing sure. */
static struct strv unseen_files(const struct watch *watch)
{
    struct view *view = watch->view;
    struct strv seen = drivers_known_files(view->pool, &view->drivers, &view->inventory.gres);
    struct strv safe = files_behind_fault(view->pool, &view->drivers, view->inventory.gres.at,
                                          view->inventory.gres.n);
    struct strv unseen = {0};

    strv_add_except(view->pool, &seen, &safe, &(struct strv){0});
    strv_add_except(view->pool, &unseen, &watch->taken, &seen);
    return unseen;
}

static bool needs_search(const struct spared *spared)
{
    bool needed = !spared->holders.n || monotonic_usec() > spared->searched + SEARCH_INTERVAL;

    EACH (holder, spared->holders.at, spared->holders.n)
        needed |= !process_alive(holder->process.id);
    return needed;
}

/* Returns whether anything is left to watch. */
static bool look(struct watch *watch)
{
    struct view *view = watch->view;
    struct spared *spared = &watch->spared;
    struct strv unseen = unseen_files(watch), released = {0};
    const struct drivers *work = &watch->work;
    bool changed = !unseen.n != !spared->blind;

    /* Only a display or MPS server from before gres setup may keep a context there. */
    strv_add_except(view->pool, &released, &watch->barred, &spared->early);
    EACH_STRING (cgroup, watch->cgroups) {
        struct holders users = users_in_cgroup(view->pool, view, work, &watch->barred, *cgroup);
        kill_all(watch, users.n ? users : holders_of_contexts(view->pool, work, &released, *cgroup),
                 "it began to use the GPU");
    }
    spared->blind = !unseen.n ? 0 : changed ? monotonic_usec() : spared->blind;
    if (unseen.n && monotonic_usec() > spared->blind + LONGEST_BLIND) {
        struct holders suspects = search_cgroups(watch, &unseen, true);
        kill_all(watch, suspects,
                 "another user holds the GPU, and its driver does not tell who uses it");
        /* A desktop lasts, and has too many processes to search at every look. */
        if (watch->screen_is_taken && !suspects.n) {
            spared->blind = monotonic_usec();
            changed = true;
        }
    }

    if (!watch->is_ending && (watch->open.n || !watch->screen_is_taken) && needs_search(spared)) {
        struct holders found = search_cgroups(watch, &watch->open, false);
        EACH (context, view->drivers.contexts, view->drivers.n_contexts)
            if (strv_has(&watch->open, context->file) &&
                cgroup_is_among(cgroup_of_process(view->pool, context->pid), &watch->cgroups))
                holders_add_context(view->pool, &found, context);
        /* A context outlives its descriptor, so an answer from after an empty search is needed. */
        if (holders_none(&found) && !spared->holders.n && spared->searched &&
            (view->drivers.asked >= spared->searched || !view->drivers.n_gpus)) {
            if (!watch->screen_is_taken)
                return false;
            spared->released.n = spared->early.n = 0;
        }
        if (found.n || spared->holders.n || !spared->searched || !holders_none(&found))
            spared->searched = monotonic_usec();
        spared->holders = found;
        changed = true;
    }
    if (changed && spared_save(view, watch->uid, spared) < 0)
        log_problem("%s", view->error.text);
    return true;
}

/* Returns whether the user has a fence. An exempt one may use any GPU. */
static int load_watch(struct view *view, uid_t uid, struct watch *ret)
{
    struct all_records records;

    int r = all_records_load(&view->store, &records, &view->error);
    if (r < 0)
        return r;
    *ret = (struct watch){.view = view,
                          .uid = uid,
                          .spared = spared_load(view, uid),
                          .desktops = desktops_load(view->pool, view)};
    ret->work = desktops_hide_drawing(&ret->desktops, &view->drivers);
    ret->sparing.drivers = &ret->work;
    sort_files(ret, &records);

    struct places places;
    (void)places_load(view, uid, &places);
    strv_add(view->pool, &ret->cgroups, places.slice);
    EACH (scope, places.scopes.at, places.scopes.n)
        if (!scope->in_job && !cgroup_within(scope->cgroup, places.slice))
            strv_add(view->pool, &ret->cgroups, scope->cgroup);
    return all_records_of_user(view->pool, &records, uid)->had_fence;
}

/* A question wakes every GPU, so few are asked while no context could end a process. */
static int64_t interval_of(const struct watch *watch)
{
    return watch->barred.n ? WATCH_INTERVAL : SEARCH_INTERVAL;
}

int64_t spared_watch(struct view *view, uid_t uid)
{
    struct watch watch = {0};

    if (!view_enforces(view) || (!user_has_spared(view, uid) && !user_has_screens(view, uid)))
        return 0;
    int r = load_watch(view, uid, &watch);
    if (r >= 0 && !watch.screen_is_taken && !user_has_spared(view, uid))
        return 0;
    if (r > 0)
        view_glance_at_drivers(view, interval_of(&watch) / 2);

    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    r = lock < 0 ? lock : load_watch(view, uid, &watch);
    if (r <= 0)
        return r < 0 ? monotonic_usec() + WATCH_INTERVAL : 0;
    if (look(&watch))
        return monotonic_usec() + interval_of(&watch);
    store_remove(&view->store, uid, "spared", "");
    return 0;
}
