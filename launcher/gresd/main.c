/* gresd's own process, which only waits for events and forks workers. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-device.h>

#include "launcher/gresd/dispatch.h"
#include "launcher/records/log.h"
#include "launcher/upkeep/reconcile.h"
#include "pam_gres/confine/unit.h"

static const char help[] = "Usage: gresd\n\n"
                           "The daemon of pam_gres. systemd starts it; see man gresd.\n\n"
                           "Example:\n  systemctl status gresd\n";

static const cap_value_t capabilities[] = {
    CAP_KILL,             /* to end the holders of a released device */
    CAP_SYS_PTRACE,       /* to see what they have open, and to pin a caller's pid */
    CAP_DAC_OVERRIDE,     /* the same, and to write to users' terminals */
    CAP_NET_ADMIN,        /* to ask the kernel which device filter a cgroup has */
    CAP_MKNOD,            /* to create NVIDIA's lazy device files ... */
    CAP_CHOWN,            /* ... with the owner that the driver names */
    CAP_SYS_RESOURCE,     /* to put work outside jobs first in line for the OOM killer, for good */
    CAP_SETGID,           /* for `slurmd -G`, which stops unless it can drop its groups */
    CAP_NET_BIND_SERVICE, /* for OpenPBS's qstat, which authenticates from a reserved port */
    CAP_BPF,              /* for a device filter of our own */
    CAP_SYS_ADMIN,        /* for NVIDIA's limit on a cgroup's GPU memory */
};

/* The unit's bounding set does the same for the programs that gresd runs. */
static int keep_only_needed_capabilities(void)
{
    cap_t kept = cap_init();
    cap_value_t wanted[ARRAY_SIZE(capabilities)];
    int count = 0;

    /* Most nodes do without these two, so a site's copy of an earlier unit must still start. */
    EACH (one, capabilities, ARRAY_SIZE(capabilities))
        if ((*one != CAP_BPF && *one != CAP_SYS_ADMIN) || cap_get_bound(*one) == 1)
            wanted[count++] = *one;
    int r = !kept || cap_set_flag(kept, CAP_PERMITTED, count, wanted, CAP_SET) < 0 ||
                    cap_set_flag(kept, CAP_EFFECTIVE, count, wanted, CAP_SET) < 0 ||
                    cap_set_proc(kept) < 0
                ? negative_errno()
                : 0;
    (void)cap_free(kept);
    return r;
}

static int on_reloading(sd_bus_message *signal, void *background, sd_bus_error *unused)
{
    int starting;

    (void)unused;
    /* Anyone can address a signal to us; only a broadcast is sure to be systemd's. */
    if (!sd_bus_message_get_destination(signal) &&
        sd_bus_message_read(signal, "b", &starting) >= 0 && !starting)
        background_reconcile(background, RECONCILE_FORCE);
    return 0;
}

static int on_slurmd_change(sd_bus_message *signal, void *background, sd_bus_error *unused)
{
    (void)unused;
    if (!sd_bus_message_get_destination(signal))
        background_reconcile(background, 0);
    return 0;
}

static int follow_systemd(sd_bus *bus, struct background *background)
{
    int r = sd_bus_match_signal(bus, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "Reloading",
                                on_reloading, background);
    if (r >= 0)
        r = sd_bus_match_signal(bus, NULL, SYSTEMD_NAME, SYSTEMD_PATH "/unit/slurmd_2eservice",
                                "org.freedesktop.DBus.Properties", "PropertiesChanged",
                                on_slurmd_change, background);
    return r < 0 ? r
                 : sd_bus_call_method_async(bus, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                            "Subscribe", NULL, NULL, "");
}

static int on_cpu_change(sd_device_monitor *monitor, sd_device *device, void *background)
{
    (void)monitor, (void)device;
    background_reconcile(background, 0);
    return 0;
}

static int follow_cpus(sd_event *event, struct background *background, sd_device_monitor **ret)
{
    int r = sd_device_monitor_new(ret);

    if (r >= 0)
        r = sd_device_monitor_filter_add_match_subsystem_devtype(*ret, "cpu", NULL);
    if (r >= 0)
        r = sd_device_monitor_attach_event(*ret, event);
    return r < 0 ? r : sd_device_monitor_start(*ret, on_cpu_change, background);
}

static int on_hangup(sd_event_source *source, const struct signalfd_siginfo *info, void *background)
{
    (void)source, (void)info;
    background_reconcile(background, RECONCILE_ASK_ALL | RECONCILE_FORCE);
    return 0;
}

static int handle_signals(sd_event *event, struct background *background)
{
    sigset_t blocked;

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGHUP);
    (void)sigprocmask(SIG_BLOCK, &blocked, NULL);
    int r = sd_event_add_signal(event, NULL, SIGTERM, NULL, NULL);
    return r < 0 ? r : sd_event_add_signal(event, NULL, SIGHUP, on_hangup, background);
}

static int serve(struct error *error)
{
    CLEANUP(sd_event_unrefp) sd_event *event = NULL;
    CLEANUP(sd_device_monitor_unrefp) sd_device_monitor *cpus = NULL;
    AUTO_BUS sd_bus *bus = NULL;
    struct background background;
    struct dispatcher dispatcher = {.background = &background};

    int r = keep_only_needed_capabilities();
    if (r < 0)
        return fail_result(error, r,
                           "cannot set its capabilities; start it as root, through systemd");
    r = bus_connect(&bus, error);
    if (r < 0)
        return r;

    r = sd_event_default(&event);
    if (r >= 0)
        r = handle_signals(event, &background);
    if (r >= 0)
        r = background_start(&background, event);
    if (r >= 0)
        r = sd_bus_attach_event(bus, event, SD_EVENT_PRIORITY_NORMAL);
    if (r >= 0)
        r = sd_bus_set_exit_on_disconnect(bus, true);
    if (r >= 0)
        r = follow_systemd(bus, &background);
    if (r >= 0)
        r = dispatcher_start(&dispatcher, bus);
    if (r < 0)
        return fail_result(error, r, "cannot serve on the system bus");

    if (follow_cpus(event, &background, &cpus) < 0)
        log_from_gresd("cannot listen to udev, so offline CPUs are noticed only within a minute");

    (void)sd_notify(true, "READY=1");
    r = sd_event_loop(event);
    return r ? fail(error, EIO, "lost the system bus") : 0;
}

int main(int argc, char **argv)
{
    struct error error;

    if (argc == 2 && streq(argv[1], "--version"))
        return puts("gresd " VERSION) < 0;
    if (argc == 2 && streq(argv[1], "--help"))
        return fputs(help, stdout) < 0;
    if (argc > 1) {
        (void)fputs(help, stderr);
        return 2;
    }
    if (serve(&error) >= 0)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "gresd: %s\n", error.text);
    return EXIT_FAILURE;
}
