#include "launcher/show/gpu_budget_json.h"

static json_t *json_figure(int64_t bytes)
{
    return bytes < 0 ? json_null() : json_integer(bytes);
}

json_t *json_gpu_memory(struct share_rules rules, const struct gres *gpu)
{
    if (!gpu->memory || gres_is_shared(gpu))
        return json_null();

    json_t *object = json_object();
    json_put(object, "size", json_integer(gpu->memory));
    json_put(object, "usable", json_integer(gpu->room));
    json_put(object, "max_share", json_integer(most_share_of(rules, gpu)));
    json_put(object, "kept_by", json_text(way_names[way_of(rules, gpu)]));
    return object;
}

static json_t *describe_share(const struct budget_share *share)
{
    json_t *object = json_object();

    json_put(object, "grant", json_text(share->lease->id));
    json_put(object, "user", json_text(share->lease->user));
    json_put(object, "size", json_integer(share->size));
    json_put(object, "limit", json_integer(share->limit));
    json_put(object, "used", json_figure(share->used));
    json_put(object, "over", share->used < 0 ? json_null() : json_boolean(share->over));
    json_put(object, "kept_by", json_text(way_names[share->way]));
    return object;
}

json_t *json_budget(struct share_rules rules, const struct budget *budget)
{
    if (!budget->size)
        return json_null();

    json_t *object = json_gpu_memory(rules, budget->gpu), *shares = json_array();
    EACH (share, budget->shares, budget->n_shares)
        json_push(shares, describe_share(share));
    json_put(object, "leased", json_integer(budget->leased));
    json_put(object, "used", json_figure(budget->used));
    json_put(object, "free", json_integer(budget->free));
    json_put(object, "largest_share", json_integer(budget->fits));
    json_put(object, "shares", shares);
    return object;
}
