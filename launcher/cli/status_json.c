#include "launcher/cli/status.h"

static json_t *describe_gres(const struct status *status, const struct occupancy *occupancy)
{
    const struct load *load = status_load_of(status, occupancy->gres);
    json_t *object = json_gres(occupancy->gres), *holders = json_array();

    EACH (share, occupancy->shares.at, occupancy->shares.n) {
        json_t *holder = json_object();
        json_put(holder, "grant", json_text(share->grant->id));
        json_put(holder, "user", json_text(share->grant->user));
        json_put(holder, "count", json_integer(share->held->count));
        json_push(holders, holder);
    }
    json_put(object, "free", json_integer(occupancy->free));
    json_put(object, "holders", holders);
    json_put(object, "load",
             load && load->percent >= 0 ? json_integer(load->percent) : json_null());
    json_put(object, "memory_used",
             load && load->memory_total ? json_integer(load->memory_used) : json_null());
    json_put(object, "memory_total", json_amount(load ? load->memory_total : 0));
    return object;
}

static json_t *describe_queue(struct pool *pool, const struct census *census)
{
    json_t *queue = json_array();

    EACH (ticket, census->tickets, census->n_tickets) {
        if (ticket->refusal)
            continue;
        json_t *object = json_object();
        json_put(object, "place", json_integer((json_int_t)json_array_size(queue) + 1));
        json_put(object, "id", json_text(ticket->id));
        json_put(object, "user", json_text(ticket->user));
        json_put(object, "uid", json_integer(ticket->uid));
        json_put(object, "request", json_text(request_describe(pool, &ticket->request)));
        json_put(object, "since", json_amount(ticket->since));
        json_put(object, "waits_for", json_text(ticket->waits_for));
        json_put(object, "note", json_text(ticket->request.note));
        json_push(queue, object);
    }
    return queue;
}

static json_t *describe_strays(const struct usage *usage)
{
    json_t *strays = json_array();

    EACH (stray, usage->strays, usage->n_strays) {
        json_t *object = json_object();
        json_put(object, "pid", json_integer(stray->pid));
        json_put(object, "user", json_text(stray->user));
        json_put(object, "uid", json_integer(stray->uid));
        json_put(object, "command", json_text(stray->command));
        json_put(object, "files", json_texts(&stray->files));
        json_push(strays, object);
    }
    return strays;
}

json_t *status_json(struct pool *pool, const struct status *status)
{
    json_t *object = json_object(), *gres = json_array(), *grants = json_array();
    const struct node *node = status->node;
    struct shares rest;
    const struct occupancy *list = occupancy_list(pool, status->inventory, &status->census, &rest);

    EACH (occupancy, list, status->inventory->gres.n)
        json_push(gres, describe_gres(status, occupancy));
    EACH_GRANT (grant, &status->census)
        json_push(grants, json_grant(grant, status->now));
    json_put(object, "node", json_text(node->name));
    json_put(object, "source", json_text(source_names[node->source]));
    json_put(object, "enforcing", json_boolean(node->set_up && !node->audit));
    json_put(object, "problem", json_text(node->problem));
    json_put(object, "shared_cpus", json_ids(&node->shared_cpus));
    json_put(object, "gres", gres);
    json_put(object, "grants", grants);
    json_put(object, "queue", describe_queue(pool, &status->census));
    json_put(object, "strays",
             status->usage_problem ? json_null() : describe_strays(&status->usage));
    return object;
}
