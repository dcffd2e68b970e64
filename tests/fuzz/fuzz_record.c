/* The records under /run/gres and gresd's requests: what is read can be written, and used. */
#include "launcher/allocate/allocate.h"
#include "launcher/gresd/methods.h"
#include "pam_gres/confine/limits.h"
#include "pam_gres/grant/environment.h"
#include "tests/fuzz/fuzz.h"

static const char *rewritten(struct pool *pool, const char *text, const struct row_type *type)
{
    void *object = pool_alloc(pool, 1, type->size);
    struct text body = {.pool = pool};
    struct error error = {0};
    struct record record;

    if (!succeeded(record_parse(pool, "record", text, &record, &error), &error) ||
        !succeeded(record_get(&record, type, object, &error), &error))
        return NULL;
    if (!type->version) /* such a row is never the first of a real record */
        text_add(&body, "Version=1\n");
    row_write(&body, type, object);
    return record_seal(&body);
}

static void use_grant(struct pool *pool, const struct record *record)
{
    struct strv variables = {0};
    struct error error = {0};
    struct grant grant;
    struct fence fence;
    struct node node;

    if (!succeeded(grant_read(record, &grant, &error), &error))
        return;
    require(grant_id_valid(grant.id) && !strchr(grant.id, '/'));
    require(grant_describe(pool, &grant, 2000000000) != NULL);
    require(grant_environment(pool, &grant, (struct visibility){0}, &variables) >= 0);
    require(grant_environment(pool, &grant, (struct visibility){.style = VISIBLE_UUID},
                              &variables) >= 0);
    if (succeeded(node_read(record, &node, &error), &error))
        require(fence_compute(pool, &node, &(struct holdings){.grants = &grant, .n_grants = 1},
                              false, &fence) >= 0 &&
                limits_allow(pool, &node, &fence.files, &(struct limits){0}) >= 0);
}

/* Any user can send gresd any text. */
static void use_call(struct pool *pool, const char *text)
{
    struct ledger ledger = ledger_new(pool, sample_node());
    struct error error = {0};
    struct demand demand;
    struct call call;

    if (!succeeded(call_parse(pool, text, 1001, &call, &error), &error))
        return;
    require(!call.user && !call.service && !call.from && !call.force);
    if (succeeded(demand_of_request(pool, &call.request, &demand, &error), &error))
        (void)succeeded(demand_check(pool, &ledger, &demand, &error), &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    const struct row_type *types[] = {&call_row, &reply_row, &gres_row, &core_row};
    const char *text = pool_strndup(&pool, (const char *)data, size);
    struct error error = {0};
    struct record record;

    if (!succeeded(record_parse(&pool, "record", text, &record, &error), &error))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        const char *once = rewritten(&pool, text, types[i]);
        require(!once || streq(rewritten(&pool, once, types[i]), once));
    }
    use_grant(&pool, &record);
    use_call(&pool, text);
    return 0;
}
