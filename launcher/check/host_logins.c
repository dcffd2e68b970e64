/* Who is logged in beyond the fences, and whom the site's own PAM rules keep out. */
#include <pwd.h>
#include <stdio.h>

#include "launcher/check/host.h"
#include "launcher/check/pam_trial.h"
#include "launcher/state/all_records.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define TRIALS_LIMIT 32

bool is_unfenced_login(struct pool *pool, const char *cgroup, uid_t uid, int64_t login_uid)
{
    static const char *const services[] = {"ssh.", "sshd.",      "cron.",        "crond.",
                                           "atd.", "system-ssh", "system-getty."};
    const char *unit = after_prefix(cgroup, "/system.slice/");
    bool of_login = login_uid == uid;

    EACH (service, services, unit ? ARRAY_SIZE(services) : 0)
        of_login |= after_prefix(unit, *service) != NULL;
    return of_login && !cgroup_unit_in_slice(pool, cgroup, uid) && !strstr(cgroup, "slurm") &&
           !strstr(cgroup, "/gres-");
}

static struct unfenced *entry_of_user(struct view *view, struct host *host, uid_t uid)
{
    struct account account = {.name = pool_printf(view->pool, "%u", uid)};

    EACH (entry, host->unfenced, host->n_unfenced)
        if (entry->uid == uid)
            return entry;
    if (user_is_exempt(view, uid))
        return NULL;
    (void)account_by_uid(view->pool, uid, &account, &view->error);

    struct unfenced *entry = PUSH(view->pool, host->unfenced, host->n_unfenced);
    *entry = (struct unfenced){.uid = uid, .user = account.name};
    return entry;
}

static void find_unfenced(struct view *view, struct host *host)
{
    struct pool *pool = view->pool;
    struct pids pids = {0};

    (void)pids_all(pool, &pids);
    const struct policy *policy = &view->policy;

    EACH (pid, pids.at, pids.n) {
        int64_t login_uid = -1;
        uid_t uid;
        bool only;
        if (!process_uid(*pid, &uid, &only) || uid == 0)
            continue;
        const char *cgroup = cgroup_of_process(pool, *pid);
        (void)parse_number(file_value(pool, "/proc/%d/loginuid", *pid), UINT32_MAX, &login_uid);
        struct unfenced *entry = cgroup && is_unfenced_login(pool, cgroup, uid, login_uid)
                                     ? entry_of_user(view, host, uid)
                                     : NULL;
        if (entry)
            strv_add(pool, &entry->pids, pool_printf(pool, "%d", *pid));
    }
    EACH (rule, policy->rules, policy->n_rules)
        host->exempts_logins |= rule->settings.of[SET_EXEMPT].line &&
                                (rule->conditions[IF_SERVICE].n || rule->conditions[IF_FROM].n ||
                                 rule->conditions[IF_HOURS].n);
}

/* Those whom we confine; none if a directory has more, who cannot all be tried. */
static struct strv all_confined_users(struct view *view)
{
    struct strv lines = split(view->pool, file_value(view->pool, "/etc/nsswitch.conf"), "\n");
    struct strv users = {0};

    EACH_STRING (line, lines) {
        struct strv sources = split(view->pool, after_prefix(*line, "passwd:"), " \t");
        EACH_STRING (source, sources)
            if (!streq(*source, "files") && !streq(*source, "systemd"))
                return users;
    }

    FILE *file = fopen("/etc/passwd", "re");
    for (const struct passwd *entry; file && users.n < TRIALS_LIMIT && (entry = fgetpwent(file));) {
        const char *name = pool_strdup(view->pool, entry->pw_name);
        if (!ends_with(entry->pw_shell, "nologin") && !user_is_exempt(view, entry->pw_uid))
            strv_add(view->pool, &users, name);
    }
    if (file)
        (void)fclose(file);
    return users;
}

/* Returns how many of the users the rules refuse, and notes the first such rule. */
static size_t try_users(struct view *view, const struct strv *users, struct host *host)
{
    EACH (user, users->at, min_of((int64_t)users->n, TRIALS_LIMIT)) {
        struct pam_refusal refusal =
            pam_try_account(view->pool, &pam_directories, "sshd", *user, NULL);
        if (!refusal.step || !refusal.certain)
            continue;
        host->refusing_rule = host->locked_out.n ? host->refusing_rule : refusal.step;
        strv_add(view->pool, &host->locked_out, *user);
    }
    return host->locked_out.n;
}

/* It is a fault if the rules refuse someone who has a grant, or everyone who could get one. */
static void find_locked_out(struct view *view, struct host *host)
{
    struct all_records records = {0};
    struct strv holders = {0};

    (void)all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records)
        if (grant->uid != 0)
            strv_add_new(view->pool, &holders, grant->user);
    if (try_users(view, &holders, host))
        return;

    struct strv everyone = all_confined_users(view);
    if (try_users(view, &everyone, host) < everyone.n)
        host->locked_out.n = 0;
}

void host_inspect_logins(struct view *view, struct host *host)
{
    if (!host->set_up && !host->before_setup)
        return;
    find_unfenced(view, host);
    if (!host->quick)
        find_locked_out(view, host);
}
