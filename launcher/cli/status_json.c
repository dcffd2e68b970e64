#include "launcher/cli/status.h"

#include "launcher/show/agenda_export.h"
#include "launcher/show/arrays.h"
#include "launcher/show/gpu_budget_json.h"

#define BRIEF_ENTRIES 50

/* Counts what a brief list has taken: its first entries, and as many more of the viewer's. */
struct taken {
    int first, own;
};

static bool takes(const struct status *status, struct taken *taken, uid_t uid)
{
    return !status->is_brief || taken->first++ < BRIEF_ENTRIES ||
           (uid == status->viewer && taken->own++ < BRIEF_ENTRIES);
}

/* With `gpu`, only those on it. */
static json_t *describe_processes(const struct gres_processes *list, const struct gres *gpu)
{
    json_t *array = json_array();

    EACH (process, list->at, list->n) {
        if (gpu && process->index != gpu->index)
            continue;
        json_t *object = json_object();
        json_put(object, "pid", json_integer(process->pid));
        json_put(object, "user", json_text(process->user));
        json_put(object, "uid", json_integer(process->uid));
        json_put(object, "command", json_text(process->command));
        json_put(object, "container", json_text(process->container));
        json_put(object, gpu ? "memory" : "files",
                 gpu ? json_amount(process->memory) : json_texts(&process->files));
        json_push(array, object);
    }
    return array;
}

static json_t *describe_outage(const struct outage *outage)
{
    json_t *object = outage ? json_object() : json_null();

    if (outage) {
        json_put(object, "state", json_text(outage_names[outage->kind]));
        json_put(object, "reason", json_text(outage->reason));
        json_put(object, "since", json_amount(outage->since));
    }
    return object;
}

static json_t *describe_gres(struct pool *pool, const struct status *status,
                             const struct occupancy *occupancy, const struct budget *budget)
{
    const struct load *load = status_load_of(status, occupancy->gres);
    json_t *object = json_gres(occupancy->gres), *holders = json_array();

    EACH (share, occupancy->shares.at, occupancy->shares.n) {
        json_t *holder = json_object();
        bool hidden = share->grant->uid == OTHER_USERS;
        json_put(holder, "grant", json_text(hidden ? NULL : share->grant->id));
        json_put(holder, "user", json_text(hidden ? NULL : share->grant->user));
        json_put(holder, "count",
                 is_held_in_shares(occupancy) ? json_real(share_count(share))
                                              : json_integer(share->held->count));
        json_push(holders, holder);
    }
    const struct outage *outage = status_outage_of(status, occupancy->gres);
    json_put(object, "state", json_text(status_state_of(pool, status, occupancy, budget).text));
    json_put(object, "free", json_integer(outage ? 0 : occupancy->free));
    json_put(object, "outage", describe_outage(outage));
    struct driver_gpu card = status_card_of(status, occupancy->gres);
    json_put(object, "warning", json_text(card.signs));
    json_put(object, "ecc_errors", card.file ? json_integer(card.ecc_errors) : json_null());
    json_put(object, "holders", holders);
    json_put(object, "load",
             load && load->percent >= 0 ? json_integer(load->percent) : json_null());
    json_put(object, "memory_used",
             load && load->memory_total ? json_integer(load->memory_used) : json_null());
    json_put(object, "memory_total", json_amount(load ? load->memory_total : 0));
    json_put(object, "gpu_memory", json_budget(status->share_rules, budget));
    json_put(object, "processes",
             load && load->lists ? describe_processes(&status->usage.users, occupancy->gres)
                                 : json_null());
    return object;
}

static void put_run(json_t *object, const struct status *status, const char *id, const char *array,
                    const char *within)
{
    json_put(object, "command", json_text(own_runs_command(&status->own, id)));
    json_put(object, "array", json_text(array));
    json_put(object, "reservation", json_text(within));
}

static json_t *describe_grants(const struct status *status)
{
    json_t *grants = json_array();

    EACH_GRANT (grant, &status->records) {
        if (grant->uid == OTHER_USERS)
            continue;
        json_t *object = json_grant(grant, status->now);
        json_put(object, "needed_to_log_in",
                 json_boolean(strv_has(&status->needing_grants, grant->user)));
        put_run(object, status, grant->id, grant->array, grant->within);
        json_push(grants, object);
    }
    return grants;
}

static json_t *describe_arrays(const struct status *status, const struct arrays *arrays,
                               const struct strv *queued)
{
    json_t *list = json_array();

    EACH (array, arrays->at, arrays->n) {
        if (status->is_brief && !array->counts[RUN_RUNNING] && !strv_has(queued, array->name))
            continue;
        json_t *object = json_object();
        json_put(object, "name", json_text(array->name));
        json_put(object, "user", json_text(array->user));
        json_put(object, "uid", json_integer(array->uid));
        for (int state = RUN_WAITING; state <= RUN_CANCELLED; state++)
            json_put(object, run_state_names[state],
                     state < RUN_SUCCEEDED || array->knows_ends ? json_integer(array->counts[state])
                                                                : json_null());
        json_push(list, object);
    }
    return list;
}

/* In brief, an array has only its next run, and `ret_queued` gets the names of those arrays. */
static json_t *describe_queue(struct pool *pool, const struct status *status,
                              const struct arrays *arrays, struct strv *ret_queued)
{
    const struct all_records *records = &status->records;
    json_t *queue = json_array();
    struct taken taken = {0};

    EACH (ticket, records->tickets, records->n_tickets) {
        const struct array *array = status->is_brief ? arrays_find(arrays, ticket->array) : NULL;
        if ((array && array->next != ticket) || !takes(status, &taken, ticket->uid))
            continue;
        if (array)
            strv_add(pool, ret_queued, array->name);
        json_t *object = json_object();
        json_put(object, "place", json_integer(ticket - records->tickets + 1));
        json_put(object, "id", json_text(ticket->id));
        json_put(object, "user", json_text(ticket->user));
        json_put(object, "uid", json_integer(ticket->uid));
        json_put(object, "request", json_text(request_describe(pool, &ticket->request)));
        json_put(object, "gpu_mem", json_amount(ticket->request.gpu_share));
        json_put(object, "min_gpu_mem", json_amount(ticket->request.least_gpu_memory));
        json_put(object, "since", json_amount(ticket->since));
        json_put(object, "waits_for", json_text(ticket->waits_for));
        json_put(object, "estimate", json_amount(ticket->estimate));
        json_put(object, "fits_until", json_amount(ticket->fits_until));
        json_put(object, "yields", json_boolean(ticket->request.yields));
        json_put(object, "held_by", json_text(ticket->held ? held_names[ticket->held] : NULL));
        json_put(object, "time_limit", json_amount(ticket->request.time));
        json_put(object, "kind", json_text(grant_kind_names[ticket->kind]));
        json_put(object, "note", json_text(ticket->request.note));
        put_run(object, status, ticket->id, ticket->array, ticket->within);
        json_push(queue, object);
    }
    return queue;
}

static json_t *describe_bookings(struct pool *pool, const struct status *status)
{
    const struct calendar *calendar = &status->calendar;
    json_t *bookings = json_array();
    struct taken taken = {0};

    EACH (booking, calendar->bookings, calendar->n_bookings) {
        if (!takes(status, &taken, booking->uid))
            continue;
        struct request request = booking_request(booking);
        json_t *object = json_object();
        json_put(object, "id", json_text(booking->id));
        json_put(object, "user", json_text(booking->user));
        json_put(object, "uid", json_integer(booking->uid));
        json_put(object, "request", json_text(request_describe(pool, &request)));
        json_put(object, "begin", json_integer(booking->begin));
        json_put(object, "end", json_integer(booking->end));
        json_put(object, "note", json_text(booking->note));
        json_put(object, "warning", json_text(booking_warning(pool, calendar, booking)));
        json_push(bookings, object);
    }
    return bookings;
}

static json_t *describe_fences(const struct status *status)
{
    json_t *fences = json_array();

    EACH (fence, status->fences, status->n_fences) {
        json_t *object = json_object();
        json_put(object, "user", json_text(fence->user));
        json_put(object, "uid", json_integer(fence->uid));
        json_put(object, "memory", json_amount(fence->limit));
        json_put(object, "memory_used", json_integer(fence->used));
        json_push(fences, object);
    }
    return fences;
}

json_t *status_json(struct pool *pool, const struct status *status)
{
    json_t *object = json_object(), *gres = json_array();
    const struct node *node = status->node;
    struct shares rest;
    const struct occupancy *list = occupancy_list(pool, status->inventory, &status->records, &rest);
    const struct budget *budgets = status_budgets(pool, status);
    struct arrays arrays = arrays_list(pool, &status->records, &status->own);
    struct strv queued = {0};

    EACH (occupancy, list, status->inventory->gres.n)
        json_push(gres, describe_gres(pool, status, occupancy, &budgets[occupancy - list]));
    json_put(object, "node", json_text(node->name));
    json_put(object, "now", json_integer(status->now));
    json_put(object, "source", json_text(source_names[node->source]));
    json_put(object, "enforcing", json_boolean(node->set_up && !node->audit));
    json_put(object, "problem", json_text(node->problem));
    json_put(object, "gresd_problem", json_text(status->usage_problem));
    json_put(object, "calendar_problem", json_text(status->calendar_problem));
    json_put(object, "maintenance", json_maintenance(&status->calendar.maintenance));
    json_put(object, "shared_cpus", json_ids(&node->shared_cpus));
    json_put(object, "gres", gres);
    json_put(object, "grants", describe_grants(status));
    json_put(object, "queue", describe_queue(pool, status, &arrays, &queued));
    json_put(object, "queue_length", json_integer((json_int_t)status->records.n_tickets));
    json_put(object, "arrays", describe_arrays(status, &arrays, &queued));
    json_put(object, "bookings", describe_bookings(pool, status));
    json_put(object, "strays",
             status->usage_problem ? json_null() : describe_processes(&status->usage.strays, NULL));
    json_put(object, "spared",
             status->usage_problem ? json_null() : describe_processes(&status->usage.spared, NULL));
    json_put(object, "containers",
             status->usage_problem ? json_null()
                                   : describe_processes(&status->usage.containers, NULL));
    json_put(object, "driver_problem",
             json_text(or_else(status->driver_problem, status->usage.silence)));
    json_put(object, "fences", describe_fences(status));
    json_put(object, "strays_cut_off", json_text(status->cut_off));
    return object;
}
