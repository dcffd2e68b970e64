#include "launcher/scheduler/pbs_check.h"

#include <inttypes.h>

#include "launcher/scheduler/pbs_conf.h"
#include "launcher/scheduler/pbs_hook.h"
#include "launcher/scheduler/pbs_job.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define SUSPENSION "restrict_res_to_release_on_suspend"
#define LEAST_ALARM 100 /* gres hook's own limit */

/* A hook's file has a line for each setting that is not the default. NULL if it lacks this one. */
static const char *setting_of(struct pool *pool, const char *text, const char *key)
{
    struct strv lines = split(pool, text, "\r\n");

    EACH_STRING (line, lines)
        if (after_prefix(*line, key) && (*line)[strlen(key)] == '=')
            return *line + strlen(key) + 1;
    return NULL;
}

static bool is_enabled(struct pool *pool, const char *settings)
{
    return settings && !streq(setting_of(pool, settings, "enabled"), "false");
}

static void check_own_hook(struct findings *findings, const char *path, enum severity unwired)
{
    struct pool *pool = findings->pool;
    const char *settings = file_value(pool, "%s", path);
    struct strv events = split(pool, setting_of(pool, settings, "event"), ",");
    struct strv needed = split(pool, PBS_HOOK_EVENTS, ",");
    int64_t alarm = 0;

    (void)parse_number(setting_of(pool, settings, "alarm"), INT32_MAX, &alarm);
    if (!is_enabled(pool, settings)) {
        finding_add(findings, unwired, "hook-unwired", (struct place){path, 0},
                    "OpenPBS %s, so jobs are not confined, and admit no login",
                    settings ? "has the hook " PBS_HOOK_NAME " disabled"
                             : "has no hook " PBS_HOOK_NAME);
        finding_fix(findings, settings ? "qmgr -c 'set hook " PBS_HOOK_NAME " enabled=true'"
                                       : "run the qmgr commands that gres setup prints");
    } else if (!strv_within(&needed, &events)) {
        finding_add(findings, unwired, "hook-unwired", (struct place){path, 0},
                    "the hook lacks some of its events");
        finding_fix(findings, "qmgr -c 'set hook " PBS_HOOK_NAME " event=\"" PBS_HOOK_EVENTS "\"'");
    } else if (alarm <= LEAST_ALARM) {
        finding_add(findings, SEVERITY_WARNING, "hook-alarm", (struct place){path, 0},
                    "pbs_mom may cut the hook off while it takes a GPU back");
        finding_fix(findings, "qmgr -c 'set hook " PBS_HOOK_NAME " alarm=" PBS_HOOK_ALARM "'");
    }
}

void pbs_check_hooks(struct findings *findings, const char *hooks, const char *shipped,
                     enum severity unwired)
{
    struct pool *pool = findings->pool;
    const char *own = pool_printf(pool, "%s/" PBS_HOOK_NAME ".HK", hooks);
    const char *script = pool_printf(pool, "%s/" PBS_HOOK_NAME ".PY", hooks);
    const char *cgroups = pool_printf(pool, "%s/pbs_cgroups.HK", hooks);
    size_t before = findings->n;

    if (access(own, R_OK) < 0 && errno == EACCES)
        return;
    check_own_hook(findings, own, unwired);

    const char *imported = file_value(pool, "%s", script);
    if (findings->n == before && !streq(imported, file_value(pool, "%s", shipped))) {
        finding_add(findings, imported ? SEVERITY_WARNING : unwired,
                    imported ? "hook-outdated" : "hook-unwired", (struct place){script, 0},
                    "the hook's script is not this node's %s", shipped);
        finding_fix(findings,
                    "qmgr -c 'import hook " PBS_HOOK_NAME " application/x-python default %s'",
                    shipped);
    }
    if (is_enabled(pool, file_value(pool, "%s", cgroups))) {
        finding_add(findings, SEVERITY_ERROR, "pbs-cgroups", (struct place){cgroups, 0},
                    "OpenPBS's own cgroups hook is enabled; it fails under cgroup v2 and has jobs "
                    "held, or else moves them out of their scopes");
        finding_fix(findings, "qmgr -c 'set hook pbs_cgroups enabled=false'");
    }
}

void pbs_check_counts(struct findings *findings, const struct inventory *inventory,
                      const char *node, const json_t *answer)
{
    struct wants totals = inventory_totals(findings->pool, inventory);
    const char *name;
    json_t *vnode;

    if (!totals_find(&totals, "gpu"))
        *PUSH(findings->pool, totals.at, totals.n) = (struct want){.name = "gpu"};
    EACH (total, totals.at, totals.n) {
        const char *resource = pbs_resource_of(total->name);
        double counted = 0;
        json_object_foreach (json_object_get(answer, "nodes"), name, vnode)
            counted += json_number_value(
                json_object_get(json_object_get(vnode, "resources_available"), resource));
        bool over = counted > (double)total->count;
        /* A site need not schedule the other GRES. */
        if (!over &&
            (counted >= (double)total->count || (counted < 1 && !streq(resource, "ngpus"))))
            continue;
        finding_add(findings, over ? SEVERITY_ERROR : SEVERITY_WARNING, "pbs-count", NOWHERE,
                    "OpenPBS counts %.0f %s on %s, which has %" PRId64 ", so %s", counted, resource,
                    node, total->count,
                    over ? "it starts jobs that find none free" : "some stay unused");
        finding_fix(findings, "qmgr -c 'set node %s resources_available.%s=%" PRId64 "'", node,
                    resource, total->count);
    }
}

void pbs_check_suspension(struct findings *findings, const json_t *answer)
{
    const char *name;
    json_t *server;

    json_object_foreach (json_object_get(answer, "Server"), name, server) {
        struct strv released =
            split(findings->pool, json_string_value(json_object_get(server, SUSPENSION)), ", ");
        if (released.n && !strv_has(&released, "ngpus"))
            continue;
        finding_add(findings, SEVERITY_WARNING, "pbs-suspension", NOWHERE,
                    "OpenPBS counts the GPUs of a suspended job as free, so it starts jobs that "
                    "the node has to refuse");
        finding_fix(findings, "qmgr -c 'set server " SUSPENSION "=\"ncpus\"'");
    }
}

static int ask(const struct scheduler_context *context, const char *const *argv, json_t **ret,
               struct error *error)
{
    struct outcome outcome;

    int r = pbs_run(context, argv, &outcome, error);
    if (r >= 0 && outcome.status)
        return program_fail(context->pool, argv[0], &outcome, error);
    return r < 0 ? r : pbs_parse_json(context->pool, outcome.output, ret, error);
}

void pbs_check_server(struct findings *findings, const struct scheduler_context *context)
{
    const char *node = pbs_node_name(context->pool, context->inventory);
    json_auto_t *nodes = NULL;
    json_auto_t *server = NULL;
    struct error error;

    if (ask(context, ARGV("pbsnodes", "-F", "json", "-H", node), &nodes, &error) < 0 ||
        ask(context, ARGV("qstat", "-B", "-f", "-F", "json"), &server, &error) < 0) {
        finding_add(findings, SEVERITY_WARNING, "controller-silent", NOWHERE,
                    "could not ask OpenPBS about this node: %s", error.text);
        finding_fix(findings, "see that pbsnodes -H %s works here", node);
        return;
    }
    /* The hook keeps this file while it has lowered a count. */
    if (access(pbs_mom_priv(context->pool, "pam_gres.counts"), F_OK) < 0)
        pbs_check_counts(findings, context->inventory, node, nodes);
    pbs_check_suspension(findings, server);
}
