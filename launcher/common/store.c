#include "launcher/common/store.h"

#include "launcher/common/grants.h"
#include "launcher/common/rows.h"

uint32_t node_guard_stamp(const struct node *node)
{
    return node_hash_devices(1, node);
}

void node_write(struct text *body, const struct node *node)
{
    row_write(body, &node_row, node);
    rows_write(body, &device_row, node->devices, node->n_devices);
}

int store_load_scopes(const struct store *store, uid_t uid, struct scopes *scopes,
                      struct error *error)
{
    struct strv names = {0};
    int r = store_list_user_records(store, uid, &names, error);

    EACH_STRING (name, names) {
        const char *unit = after_prefix(*name, "scope.");
        struct scope scope;
        int loaded = unit ? store_load_scope(store, uid, unit, &scope, error) : -ENOENT;
        if (loaded == -ENOENT || is_damage(loaded))
            continue;
        if (loaded < 0)
            return loaded;
        struct scope *added = PUSH(store->pool, scopes->at, scopes->n);
        if (!added)
            return fail_memory(error);
        *added = scope;
    }
    return r;
}

int store_save_grant(const struct store *store, const struct grant *grant, struct error *error)
{
    struct text body = {.pool = store->pool};

    grant_write(&body, grant);
    return store_save_user_record(store, grant->uid, "grant.", grant->id, &body, error);
}

int store_save_fence(const struct store *store, uid_t uid, const struct fence *fence,
                     struct error *error)
{
    return store_save_row(store, uid, "fence", "", &fence_row, fence, error);
}

int store_save_choice(const struct store *store, uid_t uid, const char *id, struct error *error)
{
    return store_save_row(store, uid, "choice", "", &choice_row, &(struct chosen_grant){id}, error);
}

size_t holdings_count_live(const struct holdings *holdings)
{
    size_t live = 0;

    EACH (grant, holdings->grants, holdings->n_grants)
        live += grant->state != GRANT_ENDING;
    return live;
}

int fence_compute(struct pool *pool, const struct node *node, const struct holdings *holdings,
                  bool with_shared, struct fence *ret)
{
    *ret = (struct fence){.has_shared = with_shared, .device_stamp = node_device_stamp(node)};
    EACH (grant, holdings->grants, holdings->n_grants) {
        if (grant->state == GRANT_ENDING)
            continue;
        if (grant_add_files(pool, grant, &ret->files) < 0)
            return -ENOMEM;
        if (!grant->suspended) /* or its CPUs may be another job's by now */
            idset_merge(&ret->cpus, &grant->cpus);
        /* A job that is only reported has CPUs too; they are just not known yet. */
        ret->has_shared |= idset_empty(&grant->cpus) && grant->state != GRANT_REPORTED;
    }
    ret->has_shared |= idset_empty(&ret->cpus);
    if (ret->has_shared) {
        ret->shared_cpus = node->shared_cpus;
        idset_merge(&ret->cpus, &node->shared_cpus);
    }
    return 0;
}
