#include "launcher/show/arrays.h"

struct array *arrays_find(const struct arrays *arrays, const char *name)
{
    /* From the end, as an array's runs mostly follow each other. */
    for (size_t i = name ? arrays->n : 0; i-- > 0;)
        if (streq(arrays->at[i].name, name))
            return &arrays->at[i];
    return NULL;
}

static struct array *add_array(struct pool *pool, struct arrays *arrays, const struct own_runs *own,
                               const struct ticket *run)
{
    const struct array_ends *ends = own_runs_array(own, run->array);
    struct array *array = PUSH(pool, arrays->at, arrays->n);

    *array =
        (struct array){.name = run->array, .user = run->user, .uid = run->uid, .knows_ends = ends};
    for (int i = 0; ends && i < ENDED_STATES; i++) {
        array->ended[i] = id_ranges_of(pool, ends->ids[i]);
        EACH (range, array->ended[i].at, array->ended[i].n)
            array->counts[RUN_SUCCEEDED + i] += (int)(range->last - range->first + 1);
    }
    return array;
}

static struct array *count_run(struct pool *pool, struct arrays *arrays, const struct own_runs *own,
                               const struct ticket *run, enum run_state state)
{
    struct array *array = arrays_find(arrays, run->array);

    array = array ? array : add_array(pool, arrays, own, run);
    array->counts[state]++;
    for (int i = 0; i < ENDED_STATES; i++)
        array->counts[RUN_SUCCEEDED + i] -=
            id_ranges_find(&array->ended[i], lease_number(run->id)) != NULL;
    return array;
}

struct arrays arrays_list(struct pool *pool, const struct all_records *records,
                          const struct own_runs *own)
{
    struct arrays arrays = {0};

    EACH_GRANT (lease, records) {
        struct ticket run = {lease->id, lease->uid, lease->user, .array = lease->array};
        if (run.array)
            (void)count_run(pool, &arrays, own, &run, RUN_RUNNING);
    }
    EACH (ticket, records->tickets, records->n_tickets) {
        if (!ticket->array)
            continue;
        struct array *array =
            count_run(pool, &arrays, own, ticket, ticket->held ? RUN_HELD : RUN_WAITING);
        /* A held run is the next only if all are held. */
        if (!array->next || (array->next->held && !ticket->held))
            array->next = ticket;
    }
    return arrays;
}

const char *array_describe(struct pool *pool, const struct array *array)
{
    static const enum run_state order[] = {RUN_RUNNING,   RUN_WAITING, RUN_HELD,
                                           RUN_SUCCEEDED, RUN_FAILED,  RUN_CANCELLED};
    struct text text = {.pool = pool};

    EACH (state, order, ARRAY_SIZE(order)) {
        if (!array->counts[*state])
            continue;
        text_separate(&text, ", ");
        text_add(&text, "%d %s", array->counts[*state], run_state_names[*state]);
    }
    return text_get(&text);
}
