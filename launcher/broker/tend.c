/* What time and the exits of processes do to grants. */
#include "launcher/broker/books.h"
#include "launcher/broker/ending.h"
#include "launcher/broker/fence.h"
#include "launcher/broker/log.h"
#include "launcher/broker/queue.h"
#include "launcher/broker/survey.h"
#include "launcher/broker/systemd.h"
#include "launcher/broker/terminal.h"
#include "launcher/broker/upkeep.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define LONGEST_WARNING 300
#define LONGEST_IDLE_SAMPLE 15
#define RETRY_SECONDS 2

struct visit {
    struct broker *broker;
    struct agenda *agenda;
    int64_t now;
};

static void wake_at(struct visit *visit, int64_t time)
{
    struct agenda *agenda = visit->agenda;

    agenda->wake = agenda->wake ? min_of(agenda->wake, time) : time;
}

static void watch(struct visit *visit, pid_t pid)
{
    *PUSH(visit->broker->pool, visit->agenda->pids.at, visit->agenda->pids.n) = pid;
}

/* Five minutes ahead, or half way through a shorter grant. */
static void warn_of_end(struct visit *visit, struct grant *grant)
{
    struct broker *broker = visit->broker;
    int64_t due = grant->end - min_of((grant->end - grant->start) / 2, LONGEST_WARNING);

    if (grant->warned_of == grant->end || broker->node.audit || visit->now >= grant->end)
        return;
    if (visit->now < due) {
        wake_at(visit, due);
        return;
    }

    AUTO_FD int lock = grant_lock(broker, grant);
    if (lock < 0)
        return;
    grant->warned_of = grant->end;
    if (store_save_grant(&broker->store, grant, &broker->error) < 0)
        return;
    (void)terminals_tell(
        broker, grant, "%s %s ends in %s%s", grant_noun(grant), grant->id,
        format_duration(broker->pool, grant->end - visit->now),
        grant->kind == GRANT_JOB
            ? ""
            : pool_printf(broker->pool, "; for more: gres extend %s 1h", grant->id));
}

static bool is_idle(struct visit *visit, struct grant *lease)
{
    struct broker *broker = visit->broker;
    int64_t interval = max_of(min_of(lease->idle_time / 4, LONGEST_IDLE_SAMPLE), 1);
    struct strv files = {0};

    grant_add_files(broker->pool, lease, &files);
    if (!lease->idle_time || !files.n)
        return false;
    wake_at(visit, visit->now + interval);
    if (visit->now < lease->last_used + interval)
        return false;
    struct holders holders =
        holders_in_cgroup(broker->pool, cgroup_of_user(broker->pool, lease->uid, NULL), &files);
    if (!holders.n && !holders.unsure)
        return visit->now > lease->last_used + lease->idle_time;

    AUTO_FD int lock = grant_lock(broker, lease);
    lease->last_used = visit->now;
    if (lock >= 0)
        (void)store_save_grant(&broker->store, lease, &broker->error);
    return false;
}

static const char *reason_to_end(struct visit *visit, struct grant *lease)
{
    struct broker *broker = visit->broker;
    pid_t witness;

    if (lease_is_abandoned(broker, lease, &witness))
        return "its last process exited";
    if (lease->end && visit->now >= lease->end)
        return "its time is up";
    if (is_idle(visit, lease))
        return pool_printf(broker->pool, "it was idle for %s",
                           format_duration(broker->pool, lease->idle_time));

    if (witness)
        watch(visit, witness);
    else if (lease->kind != GRANT_RESERVATION) /* its last process is on its way out */
        wake_at(visit, visit->now + 1);
    if (lease->end)
        wake_at(visit, lease->end);
    return NULL;
}

static void visit_grant(struct visit *visit, struct grant *grant)
{
    struct broker *broker = visit->broker;
    bool live = grant->state != GRANT_ENDING;
    const char *reason = live && grant->source == SOURCE_LOCAL ? reason_to_end(visit, grant) : NULL;

    if (reason && grant_mark_unless_extended(broker, grant, reason) < 0)
        wake_at(visit, visit->now + RETRY_SECONDS);
    else if (reason || !live)
        *PUSH(broker->pool, visit->agenda->endings, visit->agenda->n_endings) =
            (struct ending){grant->uid, grant->id};
    else if (grant->end && grant->state == GRANT_ACTIVE)
        warn_of_end(visit, grant);
}

/* A shell from a job's step ends with the parent that stayed in the step. */
static void visit_scopes(struct visit *visit, uid_t uid)
{
    struct broker *broker = visit->broker;
    struct scopes scopes = scopes_alive(broker, uid);

    EACH (scope, scopes.at, scopes.n) {
        if (!scope->parent.pid)
            continue;
        if (process_alive(scope->parent))
            watch(visit, scope->parent.pid);
        else if (!broker->node.audit && systemd_kill(broker, scope->unit) < 0)
            wake_at(visit, visit->now + RETRY_SECONDS);
    }
}

static bool fence_lags(const struct broker *broker, const struct holdings *holdings, bool active)
{
    EACH (grant, holdings->grants, holdings->n_grants)
        if (grant->state == GRANT_BOOKED || (active && grant->state == GRANT_REPORTED))
            return true;
    return active && holdings->fenced && !fence_is_current(&holdings->fence, &broker->node);
}

static void visit_user(struct visit *visit, const struct holdings *holdings)
{
    struct broker *broker = visit->broker;
    bool active = slice_is_active(broker, holdings->uid);

    if (fence_lags(broker, holdings, active) && fence_sync(broker, holdings->uid, 0) < 0)
        log_problem("the fence of uid %u: %s", holdings->uid, broker->error.text);
    EACH (grant, holdings->grants, holdings->n_grants)
        visit_grant(visit, grant);
    if (active && broker->node.source != SOURCE_LOCAL)
        visit_scopes(visit, holdings->uid);
}

static int advance(struct visit *visit, struct census *census)
{
    struct broker *broker = visit->broker;
    AUTO_FD int lock = booking_begin(broker, census);

    if (lock < 0)
        return lock;
    /* Waiters keep their places while the configuration is broken. */
    if (broker->policy_problem || broker->node.problem)
        return 0;
    if (broker->node.source != SOURCE_LOCAL)
        return survey_shared_cores(broker, census);

    int r = queue_advance(broker, census, NULL);
    if (r != 0)
        wake_at(visit, visit->now + RETRY_SECONDS);
    if (r < 0) {
        log_problem("the queue: %s", broker->error.text);
        return census_load(&broker->store, census, &broker->error);
    }
    EACH (ticket, census->tickets, census->n_tickets)
        watch(visit, ticket->asker.pid);
    return 0;
}

int tend(struct broker *broker, struct agenda *agenda)
{
    struct visit visit = {broker, agenda, time(NULL)};
    struct census census;

    int r = advance(&visit, &census);
    /* Leases must still end when nothing can be booked. */
    if (r < 0) {
        log_problem("%s", broker->error.text);
        r = census_load(&broker->store, &census, &broker->error);
    }
    if (r < 0)
        return r;
    EACH (holdings, census.users, census.n_users)
        visit_user(&visit, holdings);
    return 0;
}
