#include "launcher/state/ticket.h"

#include <inttypes.h>

#include "launcher/allocate/gpu_sizes.h"
#include "launcher/common/rows.h"
#include "pam_gres/base/quantity.h"

static const struct field ticket_fields[] = {
    FIELD("Id", struct ticket, id),
    FIELD("Uid", struct ticket, uid),
    FIELD("User", struct ticket, user),
    CHOICE("Kind", struct ticket, kind, grant_kind_names),
    FIELD("Gres", struct ticket, request.gres),
    REQUEST_MORE_FIELDS(struct ticket),
    FIELD("Asker", struct ticket, asker.pid),
    FIELD("AskerStarted", struct ticket, asker.started),
    FIELD("Token", struct ticket, token),
    FIELD("Site", struct ticket, site),
    FIELD("Since", struct ticket, since),
    FIELD("Quota", struct ticket, quota),
    FIELD("MaxTime", struct ticket, max_time),
    FIELD("IdleTime", struct ticket, idle_time),
    FIELD("IdleLoad", struct ticket, idle_load),
    FIELD("ExtendedByRoot", struct ticket, extended_by_root),
    FIELD("Place", struct ticket, place),
    FIELD("WaitsFor", struct ticket, waits_for),
    FIELD("Estimate", struct ticket, estimate),
    FIELD("Refusal", struct ticket, refusal),
};

const struct row_type ticket_row = RECORD_TYPE("Ticket", 1, struct ticket, ticket_fields);

int64_t lease_number(const char *id)
{
    int64_t number = 0;

    (void)parse_number(after_prefix(id, "L"), INT64_MAX / 2, &number);
    return number;
}

const char *lease_id(struct pool *pool, int64_t number)
{
    return pool_printf(pool, "L%" PRId64, number);
}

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

const char *request_describe(struct pool *pool, const struct request *request)
{
    struct text text = {.pool = pool};
    bool by_index = !idset_empty(&request->indexes);

    text_add(&text, "%s", or_else(request->gres, by_index ? "gpu" : ""));
    if (by_index)
        text_add(&text, " at index %s", idset_format(pool, &request->indexes));
    text_add(&text, "%s", gpu_memory_asked(pool, request->gpu_share, request->least_gpu_memory));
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

const char *ticket_describe_wait(struct pool *pool, const struct ticket *ticket, int64_t now)
{
    const char *cause = or_else(ticket->waits_for, "its turn");

    return ticket->estimate > now ? pool_printf(pool, "%s; expected within %s", cause,
                                                format_duration(pool, ticket->estimate - now))
                                  : cause;
}
