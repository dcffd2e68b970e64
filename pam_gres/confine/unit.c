#include "pam_gres/confine/unit.h"

#include <inttypes.h>
#include <sys/sysinfo.h>

/* The pauses double, and add up to 10 seconds. */
#define FIRST_PAUSE_USEC 10000
#define LAST_PAUSE_USEC 5120000

struct job_watch {
    const char *unit;
    bool removed, done;
};

const char *unit_scope_name(struct pool *pool, const char *kind, pid_t pid)
{
    return pool_printf(pool, "gres-%s-%d-%" PRIx64 ".scope", kind, pid, monotonic_usec() / 1000);
}

static int open_property(sd_bus_message *call, const char *name, const char *signature)
{
    int r = sd_bus_message_open_container(call, 'r', "sv");
    if (r >= 0)
        r = sd_bus_message_append(call, "s", name);
    return r < 0 ? r : sd_bus_message_open_container(call, 'v', signature);
}

static int close_containers(sd_bus_message *call, int r, int count)
{
    for (; r >= 0 && count > 0; count--)
        r = sd_bus_message_close_container(call);
    return r;
}

static int append_device_list(sd_bus_message *call, const char *const *entries, size_t count)
{
    int r = open_property(call, "DeviceAllow", "a(ss)");
    if (r >= 0)
        r = sd_bus_message_open_container(call, 'a', "(ss)");
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = sd_bus_message_append(call, "(ss)", entries[i], "rwm");
    return close_containers(call, r, 3);
}

static int append_devices(sd_bus_message *call, const struct strv *devices, bool first_time)
{
    /* With no entries at all, systemd leaves the old filter attached. */
    static const char *const everything[] = {"char-*", "block-*"};

    if (first_time && !devices->n)
        return 0;
    int r =
        sd_bus_message_append(call, "(sv)", "DevicePolicy", "s", devices->n ? "strict" : "auto");
    /* Entries append; only an empty list clears. */
    if (r >= 0 && !first_time)
        r = append_device_list(call, NULL, 0);
    if (r < 0)
        return r;
    return devices->n ? append_device_list(call, devices->at, devices->n)
                      : append_device_list(call, everything, ARRAY_SIZE(everything));
}

static int append_cpus(sd_bus_message *call, const struct idset *cpus)
{
    uint8_t mask[IDSET_SIZE / 8] = {0};
    size_t size = 0;
    /* The kernel refuses to empty the cpuset of a cgroup in use, so to lift one, name them all. */
    struct idset wanted = idset_empty(cpus) ? idset_below(get_nprocs_conf()) : *cpus;

    EACH_ID (cpu, &wanted) {
        mask[cpu / 8] |= (uint8_t)(1U << cpu % 8);
        size = (size_t)cpu / 8 + 1;
    }
    int r = open_property(call, "AllowedCPUs", "ay");
    if (r >= 0)
        r = sd_bus_message_append_array(call, 'y', mask, size);
    return close_containers(call, r, 2);
}

static int append_limits(sd_bus_message *call, const struct limits *limits, unsigned which)
{
    bool first_time = which & LIMIT_FIRST_TIME;
    int r = 0;

    if (which & LIMIT_DEVICES)
        r = append_devices(call, &limits->devices, first_time);
    if (r >= 0 && (which & LIMIT_CPUS) && !(first_time && idset_empty(&limits->cpus)))
        r = append_cpus(call, &limits->cpus);
    if (r >= 0 && (which & LIMIT_MEMORY) && !(first_time && !limits->memory))
        r = sd_bus_message_append(call, "(sv)", "MemoryMax", "t",
                                  limits->memory ? (uint64_t)limits->memory : UINT64_MAX);
    return r;
}

static struct patience with_systemd(void)
{
    return patience_start("/init.scope", LONGEST_WHILE_BUSY);
}

static int new_call(sd_bus *bus, const char *method, sd_bus_message **call)
{
    return sd_bus_message_new_method_call(bus, call, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                          method);
}

int unit_send_limits(sd_bus *bus, const char *unit, const struct limits *limits, unsigned which,
                     struct bus_call *ret, struct error *error)
{
    AUTO_MESSAGE sd_bus_message *call = NULL;

    int r = new_call(bus, "SetUnitProperties", &call);
    if (r >= 0)
        r = sd_bus_message_append(call, "sb", unit, /* runtime = */ true);
    if (r >= 0)
        r = sd_bus_message_open_container(call, 'a', "(sv)");
    if (r >= 0)
        r = close_containers(call, append_limits(call, limits, which), 1);
    if (r >= 0)
        r = bus_call_send(bus, call, ret);
    return r < 0 ? bus_fail(error, r, NULL, "systemd did not limit", unit) : 0;
}

int unit_await_limits(sd_bus *bus, const char *unit, struct bus_call *call, struct error *error)
{
    int r = bus_call_await(bus, call, with_systemd());
    return r < 0 ? bus_fail(error, r, &call->error, "systemd did not limit", unit) : 0;
}

static int append_scope(sd_bus_message *call, const struct new_scope *scope, bool oom_policy)
{
    int r = sd_bus_message_append(call, "(sv)(sv)(sv)(sv)", "Slice", "s", scope->slice,
                                  "Description", "s", scope->description, "SendSIGHUP", "b",
                                  !scope->no_hangup, "CollectMode", "s", "inactive-or-failed");
    if (r >= 0 && scope->pidfd)
        r = sd_bus_message_append(call, "(sv)", "PIDFDs", "ah", 1, *scope->pidfd);
    else if (r >= 0)
        r = sd_bus_message_append(call, "(sv)", "PIDs", "au", 1, (uint32_t)scope->pid);
    /* As logind does: the slice already has a limit on tasks. */
    if (r >= 0)
        r = sd_bus_message_append(call, "(sv)", "TasksMax", "t", UINT64_MAX);
    if (r >= 0 && oom_policy)
        r = sd_bus_message_append(call, "(sv)", "OOMPolicy", "s", "continue");
    if (r >= 0 && scope->wants)
        r = sd_bus_message_append(call, "(sv)(sv)", "Wants", "as", 1, scope->wants, "After", "as",
                                  1, scope->wants);
    return r < 0 ? r : append_limits(call, &scope->limits, LIMIT_ALL | LIMIT_FIRST_TIME);
}

static int call_start(sd_bus *bus, const struct new_scope *scope, bool oom_policy,
                      struct bus_call *sent)
{
    AUTO_MESSAGE sd_bus_message *call = NULL;

    int r = new_call(bus, "StartTransientUnit", &call);
    if (r >= 0)
        r = sd_bus_message_append(call, "ss", scope->unit, "fail");
    if (r >= 0)
        r = sd_bus_message_open_container(call, 'a', "(sv)");
    if (r >= 0)
        r = close_containers(call, append_scope(call, scope, oom_policy), 1);
    if (r >= 0)
        r = sd_bus_message_append(call, "a(sa(sv))", 0);
    if (r >= 0)
        r = bus_call_send(bus, call, sent);
    return r < 0 ? r : bus_call_await(bus, sent, with_systemd());
}

/*
 * systemd stops a slice when its last unit ends, and refuses a new scope in it until that is done.
 * The job mode "replace" would not wait, but would also cancel a stop that someone has ordered.
 */
bool unit_pause_for_slice(int result, useconds_t *last_pause)
{
    if (result != -EDEADLK || *last_pause >= LAST_PAUSE_USEC)
        return false;
    *last_pause = *last_pause ? *last_pause * 2 : FIRST_PAUSE_USEC;
    (void)usleep(*last_pause);
    return true;
}

static int call_start_after_stop(sd_bus *bus, const struct new_scope *scope, bool oom_policy,
                                 struct bus_call *sent)
{
    useconds_t last_pause = 0;
    int r;

    do {
        bus_call_free(sent);
        r = call_start(bus, scope, oom_policy, sent);
        if (sd_bus_error_has_name(&sent->error, STOP_IN_THE_WAY))
            r = -EDEADLK;
    } while (!scope->no_wait && unit_pause_for_slice(r, &last_pause));
    return r;
}

static int on_job_removed(sd_bus_message *signal, void *data, sd_bus_error *unused)
{
    struct job_watch *watch = data;
    const char *unit, *result;

    (void)unused;
    /* Anyone can address a signal to us; only a broadcast is sure to be systemd's. */
    if (!sd_bus_message_get_destination(signal) &&
        sd_bus_message_read(signal, "uoss", NULL, NULL, &unit, &result) >= 0 &&
        streq(unit, watch->unit) && !watch->removed) {
        watch->removed = true;
        watch->done = streq(result, "done");
    }
    return 0;
}

int unit_start_scope(sd_bus *bus, const struct new_scope *scope, struct error *error)
{
    AUTO_BUS_CALL struct bus_call call = {0};
    CLEANUP(sd_bus_slot_unrefp) sd_bus_slot *match = NULL;
    struct job_watch watch = {.unit = scope->unit};

    if (!scope->unit || !scope->slice || !scope->description)
        return fail_memory(error);
    const char *sender = sd_bus_is_bus_client(bus) > 0 ? SYSTEMD_NAME : NULL;
    int r = sd_bus_match_signal_async(bus, &match, sender, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                      "JobRemoved", on_job_removed, NULL, &watch);
    if (r >= 0)
        r = call_start_after_stop(bus, scope, true, &call);
    /* Scopes have OOMPolicy= from systemd 252.5; before that they always continue. */
    if (sd_bus_error_has_name(&call.error, SD_BUS_ERROR_PROPERTY_READ_ONLY))
        r = call_start_after_stop(bus, scope, false, &call);
    if (r >= 0)
        r = bus_await(bus, &watch.removed, with_systemd());
    if (r >= 0 && !watch.done)
        r = -ECANCELED;
    return r < 0 ? bus_fail(error, r, &call.error, "systemd did not start", scope->unit) : 0;
}
