#include "launcher/db/migrate.h"

#include <glob.h>

#include "launcher/db/catch_up.h"
#include "launcher/db/run_rows.h"
#include "launcher/fence/job_scope.h"
#include "launcher/records/disk_lock.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/state/drains.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

/* Release 0.1.0 kept these in /var/lib/gres, one file each. */
#define OLD_FILES "{drains/*,fences/*,reservations/*,runs/*,ended/*/*,counter}"
#define OLD_DIRECTORIES "{drains,fences,reservations,runs,ended/*,ended}"

static const struct field number_fields[] = {{"Last", FIELD_INT64, 0, NULL}};
static const struct row_type old_counter_row = RECORD_TYPE("Counter", 1, int64_t, number_fields);
static const struct field since_fields[] = {{"Since", FIELD_INT64, 0, NULL}};
static const struct row_type old_fence_row = RECORD_TYPE("Kept", 1, int64_t, since_fields);

/* A directory that is not there is empty. One that does not list is a failure. */
static int on_listing_error(const char *path, int code)
{
    (void)path;
    return code != ENOENT && code != ENOTDIR;
}

static int find(struct view *view, const char *directory, const char *pattern, struct strv *ret)
{
    glob_t found = {0};
    int r = glob(pool_printf(view->pool, "%s/%s", directory, pattern), GLOB_BRACE | GLOB_NOSORT,
                 on_listing_error, &found);

    *ret = (struct strv){0};
    EACH (path, found.gl_pathv, found.gl_pathc)
        strv_add(view->pool, ret, pool_strdup(view->pool, *path));
    globfree(&found);
    return r && r != GLOB_NOMATCH ? fail(&view->error, EIO, "cannot list %s", directory) : 0;
}

/* The first release had leases that went by the date, and job scopes without a record. */
static void migrate_grant(struct view *view, struct grant *grant)
{
    AUTO_FD int lock = grant_lock(view, grant);

    if (lock >= 0 && KIND(grant)->is_lease && !grant->epoch) {
        grant->epoch = clock_epoch();
        (void)grant_save(view, grant);
    }
    if (KIND(grant)->is_lease || scheduler_info(grant->source)->picks_gres)
        return;
    struct scope scope = job_scope_describe(view, grant, 0);
    if (cgroup_populated(view->pool, scope.cgroup) &&
        store_load_scope(&view->store, grant->uid, scope.unit, &(struct scope){0}, &view->error) ==
            -ENOENT)
        (void)store_save_scope(&view->store, grant->uid, &scope, &view->error);
}

void migrate_run_directory(struct view *view)
{
    struct all_records records;
    struct strv markers;

    (void)all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records)
        migrate_grant(view, grant);
    (void)find(view, view->store.directory, "{requeue,queue/.L*,users/*/start-failed}", &markers);
    EACH_STRING (path, markers)
        (void)unlink(*path);
}

static int read_drain(struct view *view, const char *path, struct drain *ret)
{
    struct row_type row = drain_row;

    row.version = 1;
    int r = row_load(view->pool, path, &row, ret, &view->error);
    return r >= 0 && (!ret->name || !ret->reason)
               ? fail(&view->error, EINVAL, "%s: the record is damaged", path)
               : r;
}

static int read_reservation(struct view *view, const char *path, struct kept_reservation *ret)
{
    struct file file = {0};
    int r = file_read_trusted(view->pool, path, &file, &view->error);

    *ret = (struct kept_reservation){basename(path), file.data};
    return r < 0 ? r : kept_reservation_read(view->pool, ret, &(struct grant){0}, &view->error);
}

static int read_run(struct view *view, const char *path, struct run *ret)
{
    struct record record;
    int r = record_load(view->pool, path, &record, &view->error);

    return r < 0 ? r : run_read(&record, ret, &view->error);
}

static int add_file(struct view *view, const char *path, struct lasting *lasting)
{
    const char *name = basename(path), *relative = path + strlen(view->lasting) + 1;
    struct kept_reservation kept;
    struct drain drain;
    int64_t number = 0, uid;
    int r = 0;

    if (after_prefix(relative, "drains/")) {
        r = read_drain(view, path, &drain);
        /* It still drains the GRES that its file is named for. */
        if (r < 0)
            drain = (struct drain){.reason = pool_strdup(view->pool, view->error.text)};
        if (r >= 0 ||
            gres_address_parse(view->pool, pool_strndup(view->pool, name, strcspn(name, "+")),
                               &drain.name, &drain.index, &(struct error){0}) >= 0)
            *PUSH(view->pool, lasting->drains.at, lasting->drains.n) = drain;
    } else if (after_prefix(relative, "fences/") && parse_number(name, UINT32_MAX - 1, &uid) &&
               uid) {
        (void)row_load(view->pool, path, &old_fence_row, &number, &view->error);
        *PUSH(view->pool, lasting->fences, lasting->n_fences) =
            (struct kept_fence){(uid_t)uid, number};
    } else if (after_prefix(relative, "reservations/")) {
        if ((r = read_reservation(view, path, &kept)) >= 0)
            *PUSH(view->pool, lasting->reservations, lasting->n_reservations) = kept;
    } else if (streq(relative, "counter")) {
        r = row_load(view->pool, path, &old_counter_row, &number, &view->error);
        lasting->last_id = max_of(lasting->last_id, number);
    }
    lasting->last_id = max_of(lasting->last_id, lease_number(name));
    if (is_damage(r))
        log_problem("%s stays where it is: %s", path, view->error.text);
    return is_damage(r) ? 0 : r;
}

int migrate_read_lasting(struct view *view, struct lasting *ret)
{
    struct strv paths;

    *ret = (struct lasting){0};
    int r = find(view, view->lasting, OLD_FILES, &paths);
    for (size_t i = 0; r >= 0 && i < paths.n; i++)
        r = add_file(view, paths.at[i], ret);
    return r;
}

static void migrate_run(struct db *db, const char *path)
{
    FATAL_POOL(pool); /* each has an environment */
    struct view view = *db->view;
    struct run run;

    view.pool = &pool;
    int r = read_run(&view, path, &run);
    if (r >= 0)
        (void)run_row_add(db, &run, uid_is_local(run.ticket.uid));
    else if (is_damage(r))
        log_problem("%s stays where it is: %s", path, view.error.text);
    else
        db_note(db, fail(&db->view->error, -r, "%s", view.error.text));
    disk_lock_renew(db->lock);
}

void migrate_runs(struct db *db)
{
    struct view *view = db->view;
    struct strv paths = {0}, users = names_in(view->pool, "%s", state_path(view, "turns"));
    int64_t uid;

    /* The ended first: a crash could leave a run in both places. */
    if (db->result >= 0)
        db_note(db, find(view, view->lasting, "{ended/*/*,runs/*}", &paths));
    for (size_t i = 0; db->result >= 0 && i < paths.n; i++)
        migrate_run(db, paths.at[i]);
    EACH_STRING (user, users)
        if (parse_number(*user, UINT32_MAX, &uid))
            past_use_keep(db, &(struct all_records){0}, (uid_t)uid);
}

static bool was_taken(struct view view, const char *path)
{
    FATAL_POOL(pool);
    const char *relative = path + strlen(view.lasting) + 1;

    view.pool = &pool;
    if (after_prefix(relative, "runs/") || after_prefix(relative, "ended/"))
        return read_run(&view, path, &(struct run){0}) >= 0;
    if (after_prefix(relative, "reservations/"))
        return read_reservation(&view, path, &(struct kept_reservation){0}) >= 0;
    return !after_prefix(relative, "drains/") || read_drain(&view, path, &(struct drain){0}) >= 0;
}

void migrate_remove_files(struct view *view)
{
    struct strv paths;

    (void)find(view, view->lasting, "{" OLD_FILES ",*/.draft-*,ended/*/.draft-*}", &paths);
    EACH_STRING (path, paths)
        if (*basename(*path) == '.' || was_taken(*view, *path))
            (void)unlink(*path);
    (void)find(view, view->lasting, OLD_DIRECTORIES, &paths);
    EACH_STRING (path, paths)
        (void)rmdir(*path);
}
