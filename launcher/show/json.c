#include "launcher/show/json.h"

#include "launcher/util/fatal_pool.h"

json_t *json_text(const char *text)
{
    FATAL_POOL(pool);

    return text ? json_string(printable_copy(&pool, text)) : json_null();
}

json_t *json_texts(const struct strv *list)
{
    json_t *array = json_array();

    EACH_STRING (item, *list)
        json_push(array, json_text(*item));
    return array;
}

json_t *json_ids(const struct idset *set)
{
    FATAL_POOL(pool);

    return idset_empty(set) ? json_null() : json_string(idset_format(&pool, set));
}

json_t *json_amount(int64_t amount)
{
    return amount ? json_integer(amount) : json_null();
}

void json_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) < 0)
        die_out_of_memory();
}

void json_push(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) < 0)
        die_out_of_memory();
}

void json_print(json_t *value)
{
    if (!value)
        die_out_of_memory();
    /* main() reports a write that failed. */
    (void)json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    (void)putchar('\n');
    json_decref(value);
}

json_t *json_gres(const struct gres *gres)
{
    json_t *object = json_object();

    json_put(object, "name", json_text(gres->name));
    json_put(object, "index", gres->index == NO_INDEX ? json_null() : json_integer(gres->index));
    json_put(object, "type", json_text(gres->type));
    json_put(object, "count", json_integer(gres->count));
    json_put(object, "files", json_texts(&gres->files));
    json_put(object, "cores", json_ids(&gres->cores));
    json_put(object, "cpus", json_ids(&gres->cpus));
    json_put(object, "uuid", json_text(gres->uuid));
    json_put(object, "pci", json_text(gres->pci));
    if (gres->share) {
        json_put(object, "share", json_integer(gres->share));
        json_put(object, "share_limit", json_integer(gres->room));
    }
    if (gres->withheld)
        json_put(object, "withheld", json_true());
    return object;
}

json_t *json_gres_list(const struct gres *list, size_t count)
{
    json_t *array = json_array();

    EACH (gres, list, count)
        json_push(array, json_gres(gres));
    return array;
}

json_t *json_grant(const struct grant *grant, int64_t now)
{
    json_t *object = json_object();

    json_put(object, "id", json_text(grant->id));
    json_put(object, "name", json_text(grant_name(grant)));
    json_put(object, "user", json_text(grant->user));
    json_put(object, "uid", json_integer(grant->uid));
    json_put(object, "source", json_text(source_names[grant->source]));
    json_put(object, "kind", json_text(grant_kind_names[grant->kind]));
    json_put(object, "state", json_text(grant_state_names[grant->state]));
    json_put(object, "suspended", json_boolean(grant->suspended));
    json_put(object, "preempted", json_boolean(grant->preempted));
    json_put(object, "gres", json_gres_list(grant->gres, grant->n_gres));
    json_put(object, "cpus", json_ids(&grant->cpus));
    json_put(object, "memory", json_amount(grant->memory));
    json_put(object, "start", json_amount(grant->start));
    json_put(object, "end", json_amount(grant->end));
    json_put(object, "time_left",
             grant->end && !grant->suspended ? json_integer(max_of(grant->end - now, 0))
                                             : json_null());
    json_put(object, "idle",
             grant->idle ? json_integer(max_of(now - grant->last_used, 0)) : json_null());
    json_put(object, "note", json_text(grant->note));
    json_put(object, "yields", json_boolean(grant->yields));
    json_put(object, "kept_by", json_text(grant->kept_by));
    return object;
}
