#include "launcher/broker/methods.h"

#include "launcher/broker/fence.h"
#include "launcher/broker/jobs.h"
#include "launcher/broker/survey.h"

static int method_survey(struct exchange *exchange)
{
    int r = survey_if_changed(exchange->broker);

    exchange->reply.notice = exchange->broker->node.problem;
    return r;
}

const struct method methods[] = {
    {"Survey", method_survey, false},  {"Prepare", method_prepare, false},
    {"Enter", method_enter, true},     {"Use", method_use, false},
    {"Lease", method_lease, true},     {"Extend", method_extend, true},
    {"Release", method_release, true}, {"Usage", method_usage, false},
    {"Report", method_report, false},
};

const size_t n_methods = ARRAY_SIZE(methods);

int call_parse(struct pool *pool, const char *text, uid_t sender, struct call *ret,
               struct error *error)
{
    struct record record;

    if (strlen(text) > CALL_SIZE_LIMIT)
        return fail(error, EMSGSIZE, "the request is over the limit of %d bytes", CALL_SIZE_LIMIT);
    int r = record_parse(pool, "the request", text, &record, error);
    if (r >= 0)
        r = record_get(&record, &call_row, ret, error);
    if (r < 0)
        return r;

    const struct request *request = &ret->request;
    if (sender != 0 &&
        (ret->user || ret->service || ret->from || ret->force || ret->kind == GRANT_LOGIN))
        return fail(error, EPERM, "only root may speak for a login or another user");
    if (ret->id && !grant_id_valid(ret->id))
        return fail(error, EINVAL, "'%.60s' is not the id of a job or lease", ret->id);
    if (request->note && strlen(request->note) > NOTE_LIMIT)
        return fail(error, EMSGSIZE, "the note is over the limit of %d bytes", NOTE_LIMIT);
    if (request->cpus < 0 || request->memory < 0 || request->time < 0 || request->time > INT32_MAX)
        return fail(error, ERANGE, "the request's CPUs, memory or time are out of range");
    return 0;
}

const char *method_answer(const struct method *method, struct broker *broker, struct caller *caller,
                          const char *request)
{
    struct exchange exchange = {.broker = broker, .caller = caller, .rows.pool = broker->pool};
    struct text body = {.pool = broker->pool};

    if (call_parse(broker->pool, request, caller->uid, &exchange.call, &broker->error) < 0 ||
        method->run(&exchange) < 0)
        return NULL;
    row_write(&body, &reply_row, &exchange.reply);
    text_add(&body, "%s", text_get(&exchange.rows));
    return record_seal(&body);
}

int exchange_account(struct exchange *exchange, struct account *ret)
{
    struct broker *broker = exchange->broker;

    if (exchange->call.user)
        return account_by_name(broker->pool, exchange->call.user, ret, &broker->error);
    return account_by_uid(broker->pool, exchange->caller->uid, ret, &broker->error);
}

int fail_no_leases(struct broker *broker, const char *instead)
{
    return fail(&broker->error, EPERM,
                "%s hands out the GRES of %s, so there are no leases; use %s",
                source_ops(broker->node.source)->name, broker->node.name, instead);
}

int exchange_prepare(struct exchange *exchange, uid_t uid, bool find_jobs, struct holdings *ret)
{
    struct broker *broker = exchange->broker;
    int asked = 0;

    int r = store_load_holdings(&broker->store, uid, ret, &broker->error);
    if (r >= 0 && ret->damaged_ids.n)
        r = fence_sync(broker, uid, 0);
    if (r < 0)
        return r;
    if (broker->node.source != SOURCE_LOCAL &&
        (find_jobs || ret->damaged_ids.n || holdings_have(ret, GRANT_REPORTED)))
        asked = jobs_sync_for_login(broker, uid, exchange->caller->called, &exchange->reply.notice);

    /* What is known still has to work when the scheduler does not answer. */
    struct error unanswered = broker->error;
    r = fence_sync(broker, uid, FENCE_NEEDED | (exchange->call.force ? FENCE_FORCE : 0));
    if (r >= 0)
        r = store_load_holdings(&broker->store, uid, ret, &broker->error);
    if (r < 0)
        return r;
    broker->error = unanswered;
    return asked < 0;
}

int method_prepare(struct exchange *exchange)
{
    struct holdings holdings;
    struct account account;

    int r = exchange_account(exchange, &account);
    if (r >= 0 && exchange->call.force)
        r = survey_node(exchange->broker, false);
    if (r >= 0)
        r = exchange_prepare(exchange, account.uid, exchange->call.find_jobs, &holdings);
    return r > 0 ? -EIO : r;
}
