#include "pam_gres/grant/store.h"

#include <fcntl.h>

static const struct field fence_fields[] = {
    FIELD("Files", struct fence, files),
    FIELD("Cpus", struct fence, cpus),
    FIELD("HasShared", struct fence, has_shared),
    FIELD("SharedCpus", struct fence, shared_cpus),
    FIELD("Memory", struct fence, memory),
    FIELD("OwnFilter", struct fence, own_filter),
    FIELD("DeviceStamp", struct fence, device_stamp),
    FIELD("CleanStamp", struct fence, clean_stamp),
};

/* clang-format off */
static const struct field scope_fields[] = {
    FIELD("Unit", struct scope, unit),
    FIELD("Cgroup", struct scope, cgroup),
    FIELD("Grants", struct scope, grants),
    FIELD("Command", struct scope, command),
    FIELD("Stays", struct scope, stays),
    FIELD("InJob", struct scope, in_job),
    FIELD("Files", struct scope, files),
    FIELD("Cpus", struct scope, cpus),
    FIELD("Memory", struct scope, memory),
    FIELD("Follows", struct scope, follows),
    SCOPE_MORE_FIELDS
};
/* clang-format on */

static const struct field choice_fields[] = {FIELD("Id", struct chosen_grant, id)};

const struct row_type fence_row = RECORD_TYPE("Fence", 1, struct fence, fence_fields);
static const struct row_type scope_row = RECORD_TYPE("Scope", 1, struct scope, scope_fields);
const struct row_type choice_row = RECORD_TYPE("Choice", 1, struct chosen_grant, choice_fields);

const char *store_user_path(const struct store *store, uid_t uid, const char *prefix,
                            const char *name)
{
    return pool_printf(store->pool, "%s/users/%u/%s%s", store->directory, uid, prefix, name);
}

int store_load_node(const struct store *store, struct node *ret, struct error *error)
{
    struct record record;
    int r = path_check_trusted(store->directory, error);

    if (r >= 0)
        r = record_load(store->pool, pool_printf(store->pool, "%s/node", store->directory), &record,
                        error);
    return r < 0 ? r : node_read(&record, ret, error);
}

int store_load_grant_from(const struct store *store, uid_t uid, const char *prefix, const char *id,
                          struct grant *ret, struct error *error)
{
    struct record record;

    if (!grant_id_valid(id))
        return fail(error, ENOENT, "'%.60s' is not the id of a job or lease", or_else(id, ""));
    int r = record_load(store->pool, store_user_path(store, uid, prefix, id), &record, error);
    if (r >= 0)
        r = grant_read(&record, ret, error);
    if (r >= 0 && (ret->uid != uid || !streq(ret->id, id)))
        return fail(error, EINVAL, "%s: the record is of another grant", record.path);
    if (r >= 0 && ret->epoch)
        grant_follow_clock(ret, clock_epoch());
    if (r >= 0 && ret->freezer && ret->state != GRANT_ENDING)
        ret->suspended = streq(file_value(store->pool, "%s/cgroup.freeze", ret->freezer), "1");
    return r;
}

int store_load_grant(const struct store *store, uid_t uid, const char *id, struct grant *ret,
                     struct error *error)
{
    return store_load_grant_from(store, uid, "grant.", id, ret, error);
}

int store_reload_grant(const struct store *store, const struct grant *known, struct grant *ret,
                       struct error *error)
{
    int r = store_load_grant(store, known->uid, known->id, ret, error);

    if (r >= 0 && ret->recorded != known->recorded)
        return fail(error, ENOENT, "%s %s has started again", grant_noun(known), grant_name(known));
    return r;
}

static int add_grant(const struct store *store, const char *id, struct holdings *holdings,
                     struct error *error)
{
    struct grant grant, *added;
    int r = store_load_grant(store, holdings->uid, id, &grant, error);

    if (r == -ENOENT) /* it ended since the directory was listed */
        return 0;
    if (is_damage(r)) {
        holdings->damage = *error;
        return strv_add(store->pool, &holdings->damaged_ids, id) < 0 ? fail_memory(error) : 0;
    }
    if (r < 0)
        return r;
    added = PUSH(store->pool, holdings->grants, holdings->n_grants);
    if (!added)
        return fail_memory(error);
    *added = grant;
    return 0;
}

static int load_fence(const struct store *store, struct holdings *holdings, struct error *error)
{
    int r = row_load(store->pool, store_user_path(store, holdings->uid, "fence", ""), &fence_row,
                     &holdings->fence, error);

    holdings->fenced = r >= 0;
    holdings->had_fence = r != -ENOENT;
    return r == -ENOENT || is_damage(r) ? 0 : r;
}

int store_list_user_records(const struct store *store, uid_t uid, struct strv *names,
                            struct error *error)
{
    const char *directory = pool_printf(store->pool, "%s/users/%u", store->directory, uid);
    int r = path_check_trusted(directory, error);

    if (r >= 0)
        r = directory_list(store->pool, directory, names, error);
    return r == -ENOENT ? 0 : r;
}

int store_load_holdings(const struct store *store, uid_t uid, struct holdings *ret,
                        struct error *error)
{
    struct strv names = {0};
    struct chosen_grant choice;

    *ret = (struct holdings){.uid = uid};
    int r = store_list_user_records(store, uid, &names, error);
    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        const char *name = names.at[i], *id = after_prefix(name, "grant.");
        if (id)
            r = add_grant(store, id, ret, error);
        else if (streq(name, "fence"))
            r = load_fence(store, ret, error);
        else if (streq(name, "choice") &&
                 row_load(store->pool, store_user_path(store, uid, name, ""), &choice_row, &choice,
                          error) >= 0)
            ret->choice = choice.id;
    }
    return r;
}

static uint32_t settled_stamp(const char *path)
{
    struct timespec now;
    struct stat status;

    if (!path || clock_gettime(CLOCK_REALTIME_COARSE, &now) < 0 || stat(path, &status) < 0)
        return 0;
    return file_is_settled(&status, now) ? file_stamp(&status) : 0;
}

uint32_t store_stamp(const struct store *store, uid_t uid)
{
    /* Records are replaced by a rename, which changes their directory. */
    uint32_t of_user = settled_stamp(store_user_path(store, uid, "", ""));
    uint32_t of_node = settled_stamp(pool_printf(store->pool, "%s/node", store->directory));

    return of_user && of_node ? of_user ^ of_node : 0;
}

int store_load_scope(const struct store *store, uid_t uid, const char *unit, struct scope *ret,
                     struct error *error)
{
    const char *path = store_user_path(store, uid, "scope.", unit);
    int r = row_load(store->pool, path, &scope_row, ret, error);

    if (r >= 0 && !streq(ret->unit, unit))
        return fail(error, EINVAL, "%s: the record is of another scope", path);
    return r;
}

int store_save_user_record(const struct store *store, uid_t uid, const char *prefix,
                           const char *name, const struct text *body, struct error *error)
{
    const char *path = store_user_path(store, uid, prefix, name);
    int r = record_save(path, body, error);

    if (r != -ENOENT)
        return r;
    r = directory_make(store_user_path(store, uid, "", ""), error);
    return r < 0 ? r : record_save(path, body, error);
}

int store_save_row(const struct store *store, uid_t uid, const char *prefix, const char *name,
                   const struct row_type *type, const void *object, struct error *error)
{
    struct text body = {.pool = store->pool};

    row_write(&body, type, object);
    return store_save_user_record(store, uid, prefix, name, &body, error);
}

int store_save_scope(const struct store *store, uid_t uid, const struct scope *scope,
                     struct error *error)
{
    return store_save_row(store, uid, "scope.", scope->unit, &scope_row, scope, error);
}

void store_remove(const struct store *store, uid_t uid, const char *prefix, const char *name)
{
    const char *path = store_user_path(store, uid, prefix, name);
    if (path)
        (void)unlink(path);
}

void gresd_wake(const struct store *store)
{
    /* gresd watches for this file being closed after writing. */
    const char *path = pool_printf(store->pool, "%s/wake", store->directory);
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600) : -1;

    close_fd(&fd);
}

struct grant *holdings_find(const struct holdings *holdings, const char *id)
{
    EACH (grant, holdings->grants, holdings->n_grants)
        if (streq(grant->id, id))
            return grant;
    return NULL;
}

int holdings_name(struct pool *pool, const struct holdings *holdings, const struct strv *ids,
                  struct strv *names)
{
    EACH_STRING (id, *ids) {
        const struct grant *grant = holdings_find(holdings, *id);
        if (strv_add(pool, names, grant ? grant_name(grant) : *id) < 0)
            return -ENOMEM;
    }
    return 0;
}

bool scope_is_filtered(const struct scope *scope)
{
    return scope->grants.n || scope->follows;
}

int scope_follow_files(struct pool *pool, const struct holdings *holdings, struct scope *scope)
{
    struct strv before = scope->files;

    if (!scope->follows)
        return 0;
    scope->files = (struct strv){0};
    EACH (grant, holdings->grants, holdings->n_grants)
        if ((grant_joinable(grant) || strv_has(&scope->grants, grant->id)) &&
            grant_add_files(pool, grant, &scope->files) < 0)
            return -ENOMEM;
    return before.n != scope->files.n || !strv_within(&before, &scope->files);
}

bool holdings_have(const struct holdings *holdings, enum grant_state state)
{
    EACH (grant, holdings->grants, holdings->n_grants)
        if (grant->state == state)
            return true;
    return false;
}
