#include "launcher/records/systemd.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "pam_gres/confine/scope.h"

#define SESSION_PATIENCE (20 * USEC_PER_SEC)
#define NO_SUCH_UNIT "org.freedesktop.systemd1.NoSuchUnit"
#define UNIT_EXISTS "org.freedesktop.systemd1.UnitExists"

/* Opened at the first call. gresd's main process makes no call, so no worker inherits the bus. */
static sd_bus *bus;

static int connect_to_systemd(struct view *view)
{
    return bus_connect_systemd(&bus, &view->error);
}

static int call_manager(struct view *view, const char *method, const char *unit,
                        const char *signature, ...)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    va_list args;

    int r = connect_to_systemd(view);
    if (r < 0)
        return r;
    va_start(args, signature);
    r = sd_bus_call_methodv(bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, method, &bus_error,
                            NULL, signature, args);
    va_end(args);
    if (r >= 0 || sd_bus_error_has_names(&bus_error, NO_SUCH_UNIT, UNIT_EXISTS))
        return 0;
    return bus_fail(&view->error, r, &bus_error, method, unit);
}

int systemd_start(struct view *view, const char *unit)
{
    return call_manager(view, "StartUnit", unit, "ss", unit, "replace");
}

int systemd_stop(struct view *view, const char *unit)
{
    return call_manager(view, "StopUnit", unit, "ss", unit, "replace");
}

int systemd_kill(struct view *view, const char *unit)
{
    return call_manager(view, "KillUnit", unit, "ssi", unit, "all", SIGKILL);
}

int systemd_terminate(struct view *view, const char *unit)
{
    int r = call_manager(view, "KillUnit", unit, "ssi", unit, "all", SIGTERM);
    return r < 0 ? r : call_manager(view, "KillUnit", unit, "ssi", unit, "all", SIGCONT);
}

bool systemd_has_loaded(struct view *view, const char *unit)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;

    if (connect_to_systemd(view) >= 0)
        (void)sd_bus_call_method(bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "GetUnit",
                                 &bus_error, NULL, "s", unit);
    return !sd_bus_error_has_name(&bus_error, NO_SUCH_UNIT);
}

int systemd_hang_up(struct view *view, const char *unit)
{
    return call_manager(view, "KillUnit", unit, "ssi", unit, "main", SIGHUP);
}

int systemd_site_memory(struct view *view, const char *slice, int64_t *ret)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    uint64_t bytes = UINT64_MAX;
    char *path = NULL;

    int r = connect_to_systemd(view);
    if (r < 0)
        return r;
    r = sd_bus_path_encode(SYSTEMD_PATH "/unit", slice, &path);
    if (r >= 0)
        r = sd_bus_get_property_trivial(bus, SYSTEMD_NAME, path, SYSTEMD_NAME ".Slice", "MemoryMax",
                                        &bus_error, 't', &bytes);
    free(path);
    *ret = bytes > INT64_MAX ? 0 : (int64_t)bytes;
    return r < 0 ? bus_fail(&view->error, r, &bus_error, "cannot read MemoryMax= of", slice) : 0;
}

int systemd_limit(struct view *view, const char *unit, const struct limits *limits, unsigned which)
{
    int r = connect_to_systemd(view);
    return r < 0 ? r : unit_set_limits(bus, unit, limits, which, &view->error);
}

int systemd_start_scope(struct view *view, const struct scope *scope, struct new_scope unit)
{
    const struct node *node = view->node.audit ? NULL : &view->node;

    unit.no_wait = true;
    int r = connect_to_systemd(view);
    return r < 0 ? r : scope_start(view->pool, bus, node, scope, unit, &view->error);
}

int systemd_start_slice(struct view *view, const char *slice, int64_t memory)
{
    return call_manager(view, "StartTransientUnit", slice, "ssa(sv)a(sa(sv))", slice, "replace", 1,
                        "MemoryMax", "t", memory ? (uint64_t)memory : UINT64_MAX, 0);
}

static int new_manager_call(struct view *view, const char *method, sd_bus_message **ret)
{
    int r = connect_to_systemd(view);

    return r < 0 ? r
                 : sd_bus_message_new_method_call(bus, ret, SYSTEMD_NAME, SYSTEMD_PATH,
                                                  SYSTEMD_MANAGER, method);
}

int systemd_allow_memory_nodes(struct view *view, const char *unit, const struct idset *nodes)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    AUTO_MESSAGE sd_bus_message *call = NULL;
    uint8_t mask[IDSET_SIZE / 8] = {0};

    EACH_ID (node, nodes)
        mask[node / 8] |= (uint8_t)(1U << node % 8);
    int r = new_manager_call(view, "SetUnitProperties", &call);
    r = r < 0 ? r : sd_bus_message_append(call, "sb", unit, /* runtime = */ true);
    r = r < 0 ? r : sd_bus_message_open_container(call, 'a', "(sv)");
    r = r < 0 ? r : sd_bus_message_open_container(call, 'r', "sv");
    r = r < 0 ? r : sd_bus_message_append(call, "s", "AllowedMemoryNodes");
    r = r < 0 ? r : sd_bus_message_open_container(call, 'v', "ay");
    r = r < 0 ? r : sd_bus_message_append_array(call, 'y', mask, sizeof(mask));
    for (int depth = 3; r >= 0 && depth > 0; depth--)
        r = sd_bus_message_close_container(call);
    r = r < 0 ? r : sd_bus_call(bus, call, 0, &bus_error, NULL);
    return r < 0 ? bus_fail(&view->error, r, &bus_error, "systemd did not limit", unit) : 0;
}

/*
 * Returns 1 if it copied the property, and 0 if the unit does not set it or this systemd lacks it.
 */
static int copy_property(sd_bus_message *call, const char *unit, const char *name)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    AUTO_MESSAGE sd_bus_message *reply = NULL;
    const char *type, *word;
    char *path = NULL;
    int r = sd_bus_path_encode(SYSTEMD_PATH "/unit", unit, &path);

    if (r >= 0)
        r = sd_bus_call_method(
            bus, SYSTEMD_NAME, path, "org.freedesktop.DBus.Properties", "Get", &bus_error, &reply,
            "ss", ends_with(unit, ".slice") ? SYSTEMD_NAME ".Slice" : SYSTEMD_NAME ".Service",
            name);
    free(path);
    if (sd_bus_error_has_name(&bus_error, SD_BUS_ERROR_UNKNOWN_PROPERTY))
        return 0;
    if (r >= 0)
        r = sd_bus_message_peek_type(reply, NULL, &type);
    if (r >= 0 && *type == 'a' && sd_bus_message_enter_container(reply, 'v', NULL) > 0 &&
        sd_bus_message_enter_container(reply, 'a', NULL) > 0 &&
        sd_bus_message_at_end(reply, false) > 0)
        return 0;
    if (r >= 0 && *type == 's' && sd_bus_message_read(reply, "v", "s", &word) > 0 &&
        streq(word, "auto"))
        return 0;
    if (r >= 0)
        r = sd_bus_message_rewind(reply, true);
    if (r >= 0)
        r = sd_bus_message_open_container(call, 'r', "sv");
    if (r >= 0)
        r = sd_bus_message_append(call, "s", name);
    if (r >= 0)
        r = sd_bus_message_copy(call, reply, false);
    if (r >= 0)
        r = sd_bus_message_close_container(call);
    return r < 0 ? r : 1;
}

int systemd_copy_limits(struct view *view, const struct strv *units, const struct amount *amounts,
                        size_t n_amounts, const char *slice)
{
    static const char *const properties[] = {
        "DevicePolicy",       "DeviceAllow",         "IPAddressAllow",
        "IPAddressDeny",      "IPIngressFilterPath", "IPEgressFilterPath",
        "SocketBindAllow",    "SocketBindDeny",      "RestrictNetworkInterfaces",
        "IOReadBandwidthMax", "IOWriteBandwidthMax", "IOReadIOPSMax",
        "IOWriteIOPSMax"};
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    AUTO_MESSAGE sd_bus_message *call = NULL;
    int r = new_manager_call(view, "SetUnitProperties", &call);

    if (r >= 0)
        r = sd_bus_message_append(call, "sb", slice, /* runtime = */ true);
    if (r >= 0)
        r = sd_bus_message_open_container(call, 'a', "(sv)");
    EACH (amount, amounts, n_amounts)
        r = r < 0 ? r : sd_bus_message_append(call, "(sv)", amount->property, "t", amount->value);
    /* Lists add up, which would allow more devices. So take only the innermost list of devices. */
    EACH (property, properties, ARRAY_SIZE(properties))
        for (size_t i = units->n; r >= 0 && i-- > 0;)
            if ((r = copy_property(call, units->at[i], *property)) > 0 &&
                after_prefix(*property, "Device"))
                break;
    if (r >= 0)
        r = sd_bus_message_close_container(call);
    if (r >= 0)
        r = sd_bus_call(bus, call, 0, &bus_error, NULL);
    return r < 0
               ? bus_fail(&view->error, r, &bus_error, "cannot give the service's limits to", slice)
               : 0;
}

static int append_rlimits(sd_bus_message *call, struct pool *pool, const struct strv *limits)
{
#define NAMED(name) [RLIMIT_##name] = "Limit" #name
    static const char *const names[RLIM_NLIMITS] = {
        NAMED(CPU),   NAMED(FSIZE),      NAMED(DATA),     NAMED(STACK),
        NAMED(CORE),  NAMED(NPROC),      NAMED(NOFILE),   NAMED(MEMLOCK),
        NAMED(AS),    NAMED(NICE),       NAMED(RTPRIO),   NAMED(RSS),
        NAMED(LOCKS), NAMED(SIGPENDING), NAMED(MSGQUEUE), NAMED(RTTIME)};
    int r = 0;

    EACH_STRING (limit, *limits) {
        char *rest;
        unsigned long number = strtoul(*limit, &rest, 10);
        if (*rest != ':')
            continue;
        uint64_t soft = strtoull(rest + 1, &rest, 10), hard = strtoull(rest + !!*rest, NULL, 10);
        if (r >= 0 && number < RLIM_NLIMITS && names[number])
            r = sd_bus_message_append(call, "(sv)(sv)", names[number], "t", hard,
                                      pool_printf(pool, "%sSoft", names[number]), "t", soft);
    }
    return r;
}

/* Leaves out an rlimit, and a name that only a later release knows. */
static int append_inherited(sd_bus_message *call, struct pool *pool, const char *limit)
{
    static const char *const integers[] = {"Nice",
                                           "CPUSchedulingPolicy",
                                           "IOSchedulingClass",
                                           "IOSchedulingPriority",
                                           "OOMScoreAdjust",
                                           NULL};
    const char *name = pool_strndup(pool, limit, strcspn(limit, "="));
    long long value = strtoll(or_else(after_prefix(limit + strlen(name), "="), ""), NULL, 10);

    if (word_index(integers, name) >= 0)
        return sd_bus_message_append(call, "(sv)", name, "i", (int32_t)value);
    if (streq(name, "NoNewPrivileges"))
        return sd_bus_message_append(call, "(sv)", name, "b", value != 0);
    if (streq(name, "CapabilityBoundingSet"))
        return sd_bus_message_append(call, "(sv)", name, "t", (uint64_t)value);
    if (streq(name, "Group"))
        return sd_bus_message_append(call, "(sv)", name, "s", pool_printf(pool, "%lld", value));
    if (streq(name, "SupplementaryGroups"))
        return sd_bus_message_append(call, "(sv)", name, "as", 1, pool_printf(pool, "%lld", value));
    return 0;
}

static int append_service(sd_bus_message *call, struct pool *pool,
                          const struct user_service *service)
{
    const char *const *argv = service->argv;
    /* logind opens no session for a process that is in a user's slice already. */
    const char *slice = service->pam_service ? "system.slice" : unit_slice_name(pool, service->uid);
    /*
     * At shutdown the service stops before gresd and the file systems, so it can save and report.
     */
    int r = sd_bus_message_append(
        call, "(sv)(sv)(sv)(sv)(sv)(sv)(sv)(sv)(sv)", "Description", "s", service->description,
        "Slice", "s", slice, "User", "s", pool_printf(pool, "%u", service->uid), "CollectMode", "s",
        "inactive-or-failed", "TasksMax", "t", UINT64_MAX, "OOMPolicy", "s", "continue",
        "TimeoutStopUSec", "t", (uint64_t)service->stop_usec, "After", "as", 2, "gresd.service",
        "remote-fs.target", "IgnoreSIGPIPE", "b", false);

    if (r >= 0)
        r = sd_bus_message_append(call, "(sv)", "ExecStart", "a(sasb)", 1, argv[0], 3, argv[0],
                                  argv[1], argv[2], false);
    if (r >= 0 && service->pam_service)
        r = sd_bus_message_append(call, "(sv)(sv)(sv)(sv)", "PAMName", "s", service->pam_service,
                                  "Type", "s", "notify", "TimeoutStartUSec", "t",
                                  (uint64_t)SESSION_PATIENCE, "DevicePolicy", "s", "closed");
    if (r >= 0 && service->errand_usec)
        r = sd_bus_message_append(call, "(sv)(sv)", "RuntimeMaxUSec", "t",
                                  (uint64_t)service->errand_usec, "DevicePolicy", "s", "closed");
    /* At shutdown, the user's runtime directory then outlasts the service. */
    if (r >= 0 && service->after)
        r = sd_bus_message_append(call, "(sv)", "After", "as", 2, service->after,
                                  pool_printf(pool, "user-runtime-dir@%u.service", service->uid));
    EACH_STRING (limit, service->limits)
        r = r < 0 ? r : append_inherited(call, pool, *limit);
    return r < 0 ? r : append_rlimits(call, pool, &service->limits);
}

int systemd_start_service(struct view *view, const struct user_service *service)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    AUTO_MESSAGE sd_bus_message *call = NULL;

    int r = new_manager_call(view, "StartTransientUnit", &call);

    if (r >= 0)
        r = sd_bus_message_append(call, "ss", service->unit, "fail");
    if (r >= 0)
        r = sd_bus_message_open_container(call, 'a', "(sv)");
    if (r >= 0)
        r = append_service(call, view->pool, service);
    if (r >= 0)
        r = sd_bus_message_close_container(call);
    if (r >= 0)
        r = sd_bus_message_append(call, "a(sa(sv))", 0);
    if (r >= 0)
        r = sd_bus_call(bus, call, 0, &bus_error, NULL);
    if (r >= 0 || sd_bus_error_has_name(&bus_error, UNIT_EXISTS))
        return 0;
    r = sd_bus_error_has_name(&bus_error, STOP_IN_THE_WAY) ? -EDEADLK : r;
    return bus_fail(&view->error, r, &bus_error, "systemd did not start", service->unit);
}
