#include "launcher/broker/census.h"

#include "pam_gres/base/quantity.h"

static const struct field ticket_fields[] = {
    FIELD("Id", struct ticket, id),
    FIELD("Uid", struct ticket, uid),
    FIELD("User", struct ticket, user),
    CHOICE("Kind", struct ticket, kind, grant_kind_names),
    REQUEST_FIELDS(struct ticket),
    FIELD("Asker", struct ticket, asker.pid),
    FIELD("AskerStarted", struct ticket, asker.started),
    FIELD("Token", struct ticket, token),
    FIELD("Since", struct ticket, since),
    FIELD("Quota", struct ticket, quota),
    FIELD("MaxTime", struct ticket, max_time),
    FIELD("IdleTime", struct ticket, idle_time),
    FIELD("Place", struct ticket, place),
    FIELD("WaitsFor", struct ticket, waits_for),
    FIELD("Refusal", struct ticket, refusal),
};

static const struct row_type ticket_row = ROW_TYPE("Ticket", struct ticket, ticket_fields);

const char *ticket_path(const struct store *store, const char *id)
{
    return pool_printf(store->pool, "%s/queue/%s", store->directory, id);
}

int ticket_load(const struct store *store, const char *id, struct ticket *ret, struct error *error)
{
    if (!grant_id_valid(id))
        return fail(error, ENOENT, "'%.60s' is not the id of a request", or_else(id, ""));

    int r = row_load(store->pool, ticket_path(store, id), &ticket_row, ret, error);
    if (r >= 0 && (!streq(ret->id, id) || !ret->user))
        return fail(error, EINVAL, "%s: the record is damaged", ticket_path(store, id));
    return r;
}

int ticket_save(const struct store *store, const struct ticket *ticket, struct error *error)
{
    return row_save(store->pool, ticket_path(store, ticket->id), &ticket_row, ticket, error);
}

static int list_state(const struct store *store, const char *name, struct strv *ret,
                      struct error *error)
{
    const char *path = pool_printf(store->pool, "%s/%s", store->directory, name);
    int r = directory_list(store->pool, path, ret, error);

    return r == -ENOENT ? 0 : r;
}

int census_load(const struct store *store, struct census *ret, struct error *error)
{
    struct strv uids = {0}, ids = {0};
    struct ticket ticket;
    int64_t uid;

    *ret = (struct census){0};
    int r = list_state(store, "users", &uids, error);
    for (size_t i = 0; r >= 0 && i < uids.n; i++)
        if (parse_number(uids.at[i], UINT32_MAX, &uid))
            r = store_load_holdings(store, (uid_t)uid, PUSH(store->pool, ret->users, ret->n_users),
                                    error);
    if (r >= 0)
        r = list_state(store, "queue", &ids, error);
    /* The waiter behind a ticket that does not read asks again. */
    for (size_t i = 0; r >= 0 && i < ids.n; i++)
        if (ticket_load(store, ids.at[i], &ticket, error) >= 0)
            *PUSH(store->pool, ret->tickets, ret->n_tickets) = ticket;
    return r;
}

struct holdings *census_user(struct pool *pool, struct census *census, uid_t uid)
{
    EACH (holdings, census->users, census->n_users)
        if (holdings->uid == uid)
            return holdings;

    struct holdings *added = PUSH(pool, census->users, census->n_users);
    added->uid = uid;
    return added;
}

struct grant *census_find(const struct census *census, const char *id)
{
    EACH_GRANT (grant, census)
        if (streq(grant->id, id))
            return grant;
    return NULL;
}

const char *request_describe(struct pool *pool, const struct request *request)
{
    struct text text = {.pool = pool};
    bool by_index = !idset_empty(&request->indexes);

    text_add(&text, "%s", or_else(request->gres, by_index ? "gpu" : ""));
    if (by_index)
        text_add(&text, " at index %s", idset_format(pool, &request->indexes));
    if (request->cpus) {
        text_separate(&text, ", ");
        text_add(&text, "%d CPU%s", request->cpus, request->cpus == 1 ? "" : "s");
    }
    if (request->memory) {
        text_separate(&text, ", ");
        text_add(&text, "%s memory", format_size(pool, request->memory));
    }
    return text_get(&text);
}
