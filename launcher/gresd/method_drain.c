/* The Drain and Resume methods. The call's GRES is NAME:INDEX, and its note the reason. */
#include "launcher/gresd/methods.h"

#include "launcher/node/refresh_node.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/state/drains.h"

struct subject_gres {
    const char *name;
    int index;
    const struct gres *entry; /* NULL if the inventory has none */
};

static int find_subject(struct exchange *exchange, struct subject_gres *ret)
{
    struct view *view = exchange->view;

    *ret = (struct subject_gres){0};
    int r = gres_address_parse(view->pool, or_else(exchange->call.request.gres, ""), &ret->name,
                               &ret->index, &view->error);
    EACH (gres, view->inventory.gres.at, view->inventory.gres.n)
        if (strcaseeq(gres->name, ret->name) && gres->index == ret->index)
            ret->entry = gres;
    return r;
}

/* Under LOCK_NODE, so that it has a grant that began before the drain. */
static const char *holders_notice(struct view *view, const struct gres *entry)
{
    struct text names = {.pool = view->pool};
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    struct all_records records;

    (void)all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records) {
        struct strv files = {0};
        grant_add_files(view->pool, grant, &files);
        if (!gres_is_used_through(entry, &files))
            continue;
        text_separate(&names, ", ");
        text_add(&names, "%s %s of %s", grant_noun(grant), grant_name(grant), grant->user);
    }
    return names.length ? pool_printf(view->pool, "it stays with %s to the end", text_get(&names))
                        : NULL;
}

int method_drain(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const char *reason = exchange->call.request.note;
    struct subject_gres subject;

    if (exchange->call.all)
        return exchange_set_maintenance(exchange, /* begins = */ true);
    int r = find_subject(exchange, &subject);
    if (r < 0)
        return r;
    if (scheduler_info(view->node.source)->picks_gres)
        return fail(&view->error, EPERM,
                    "%s picks the GRES of %s and would go on using this one; drain it there: %s",
                    scheduler_info(view->node.source)->title, view->node.name,
                    scheduler_of(view->node.source)
                        ->drain_command(view->pool, &view->inventory, subject.name, subject.index));
    if (!subject.entry)
        return fail(&view->error, ENOENT, "%s has no %.60s with the index %d; see gres inventory",
                    view->node.name, subject.name, subject.index);
    if (!reason)
        return fail(&view->error, EINVAL, "a drain needs a reason");

    r = drain_save(view, subject.entry, reason);
    if (r < 0)
        return r;
    log_problem("%s %d is drained: %s", subject.entry->name, subject.index, reason);
    exchange->reply.notice = holders_notice(view, subject.entry);
    return 0;
}

/* A drain whose GRES has left the inventory goes by the index that it had. */
static int remove_drains(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const struct gres_list *list = &view->inventory.gres;
    struct subject_gres subject;
    struct drains kept = {0};
    struct lasting lasting;
    bool is_drained = false;

    int r = find_subject(exchange, &subject);
    AUTO_FD int lock = r < 0 ? r : lasting_begin(view, &lasting);
    if (lock < 0)
        return lock;
    EACH (drain, lasting.drains.at, subject.entry ? lasting.drains.n : 0)
        is_drained |= drain_is_of(drain, list, subject.entry);
    EACH (drain, lasting.drains.at, lasting.drains.n)
        if (is_drained ? !drain_is_of(drain, list, subject.entry)
                       : !drain_is_left_over(drain, list) ||
                             !strcaseeq(drain->name, subject.name) || drain->index != subject.index)
            *PUSH(view->pool, kept.at, kept.n) = *drain;
    if (kept.n == lasting.drains.n)
        return fail(&view->error, ENOENT, "%.60s %d is not drained; see gres status", subject.name,
                    subject.index);

    lasting.drains = kept;
    r = lasting_commit(view, &lasting);
    if (r >= 0)
        log_problem("%s %d is back in service", subject.name, subject.index);
    return r;
}

int method_resume(struct exchange *exchange)
{
    if (exchange->call.all)
        return exchange_set_maintenance(exchange, /* begins = */ false);
    int r = remove_drains(exchange);

    /* The drain is gone, and the upkeep refreshes the node within a minute anyway. */
    if (r >= 0 && node_refresh(exchange->view, 0) < 0)
        log_problem("%s", exchange->view->error.text);
    return r;
}
