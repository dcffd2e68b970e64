#include "launcher/state/ticket.h"

#include <inttypes.h>

#include "launcher/allocate/gpu_sizes.h"
#include "launcher/common/rows.h"
#include "launcher/state/id_ranges.h"
#include "pam_gres/base/quantity.h"

const char *const held_names[] = {"", "user", "root", NULL};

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
    FIELD("Array", struct ticket, array),
    FIELD("MostAtOnce", struct ticket, most_at_once),
    FIELD("After", struct ticket, after),
    FIELD("AfterAny", struct ticket, after_any),
    FIELD("Awaits", struct ticket, awaits),
    FIELD("Within", struct ticket, within),
    CHOICE("Held", struct ticket, held, held_names),
    FIELD("Rank", struct ticket, rank),
    FIELD("Revision", struct ticket, revision),
    FIELD("Slot", struct ticket, slot),
    FIELD("Place", struct ticket, place),
    FIELD("WaitsFor", struct ticket, waits_for),
    FIELD("Estimate", struct ticket, estimate),
    FIELD("FitsFrom", struct ticket, fits_from),
    FIELD("FitsUntil", struct ticket, fits_until),
    FIELD("Refusal", struct ticket, refusal),
};

const struct row_type ticket_row = RECORD_TYPE("Ticket", 1, struct ticket, ticket_fields);

int64_t lease_number(const char *id)
{
    int64_t number = 0;

    (void)parse_number(after_prefix(or_else(id, ""), "L"), INT64_MAX / 2, &number);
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

bool ticket_take_id(struct ticket *ticket, const char *id)
{
    if (id_range_has(id_range_of(ticket->array), lease_number(id)))
        ticket->id = id;
    return streq(ticket->id, id) && ticket->user;
}

int ticket_load(const struct store *store, const char *id, struct ticket *ret, struct error *error)
{
    if (!grant_id_valid(id))
        return fail(error, ENOENT, "'%.60s' is not the id of a request", or_else(id, ""));

    int r = row_load(store->pool, ticket_path(store, id), &ticket_row, ret, error);
    if (r >= 0 && !ticket_take_id(ret, id))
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

const char *ticket_describe_request(struct pool *pool, const struct ticket *ticket)
{
    const char *asked = request_describe(pool, &ticket->request);

    if (ticket->request.yields)
        return pool_printf(pool, "%s, yields", asked);
    return ticket->within ? pool_printf(pool, "%s in %s", *asked ? asked : "all", ticket->within)
                          : asked;
}

int64_t gap_less_typing(int64_t seconds)
{
    int64_t rest = seconds - min_of((seconds + 3) / 4, 60);

    return rest > 120 ? rest / 60 * 60 : rest;
}

const char *ticket_describe_wait(struct pool *pool, const struct ticket *ticket, int64_t now)
{
    const char *cause = or_else(ticket->waits_for, "its turn");
    int64_t gap = ticket->fits_until - max_of(ticket->fits_from, now);

    if (gap > 1)
        return pool_printf(pool, "%s; -t %s would fit", cause,
                           format_duration(pool, gap_less_typing(gap)));
    return ticket->estimate > now ? pool_printf(pool, "%s; expected within %s", cause,
                                                format_duration(pool, ticket->estimate - now))
                                  : cause;
}
