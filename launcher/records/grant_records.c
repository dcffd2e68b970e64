#include "launcher/records/grant_records.h"

#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/privacy.h"

int grant_lock(struct view *view, struct grant *grant)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, grant->uid);
    struct grant now;

    if (lock < 0)
        return lock;
    int r = store_reload_grant(&view->store, grant, &now, &view->error);
    if (r < 0 && r != -ENOENT)
        return r;
    if (r < 0 || now.state == GRANT_ENDING)
        return fail(&view->error, ESTALE, "%s %s has just ended", grant_noun(grant),
                    grant_name(grant));
    *grant = now;
    return take_fd(&lock);
}

int grant_save(struct view *view, const struct grant *grant)
{
    struct text body = {.pool = view->pool};
    struct error ignored;

    grant_write(&body, grant);
    int r = user_directory_make(view, grant->uid);
    if (r >= 0)
        r = store_save_grant(&view->store, grant, &view->error);
    /* A job that is only reported needs no copy: its scheduler can describe it again. */
    if (r < 0 || grant->state == GRANT_REPORTED ||
        store_save_user_record(&view->store, grant->uid, "copy.", grant->id, &body, &ignored) < 0)
        store_remove(&view->store, grant->uid, "copy.", grant->id);
    return r;
}

int grant_publish(struct view *view, const struct grant *grant)
{
    struct event event = grant_event(view, "grant", grant, grant_kind_names[grant->kind]);

    int r = grant_save(view, grant);
    if (r >= 0)
        (void)journal_event(view->pool, &event, "granted to %s: %s", grant->user,
                            grant_describe(view->pool, grant, time(NULL)));
    return r;
}

struct grant lease_of_ticket(const struct ticket *ticket)
{
    struct grant lease = {.id = ticket->id,
                          .uid = ticket->uid,
                          .user = ticket->user,
                          .kind = ticket->kind,
                          .memory = ticket->request.memory,
                          .note = ticket->request.note,
                          .max_time = ticket->max_time,
                          .idle_time = ticket->idle_time,
                          .idle_load = ticket->idle_load,
                          .asker = ticket->asker,
                          .token = ticket->token,
                          .signal = ticket->request.signal,
                          .signal_lead = ticket->request.signal_lead,
                          .yields = ticket->request.yields,
                          .array = ticket->array,
                          .within = ticket->within};

    lease_start_clock(&lease, ticket->request.time);
    return lease;
}

void lease_start_clock(struct grant *lease, int64_t seconds)
{
    lease->epoch = clock_epoch();
    lease->start = lease->last_used = grant_now(lease);
    lease->end = seconds ? lease->start + seconds : 0;
}
