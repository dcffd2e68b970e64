/* What `gres check` finds in the host's facts, the PAM files and the scheduler's hooks. */
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

#include "launcher/check/checks.h"
#include "launcher/check/host.h"
#include "launcher/check/pam_trial.h"
#include "launcher/scheduler/slurm_check.h"
#include "launcher/scheduler/slurm_hook.h"
#include "launcher/scheduler/torque_check.h"

#define ACCOUNT "account required pam_gres.so\n"
#define SESSION "session required pam_gres.so\n"

static const struct host healthy = {
    .controllers = "cpuset cpu memory pids", .systemd_version = 252, .tried = true, .set_up = true};

static const char *judged(const struct host *host)
{
    struct findings findings = {.pool = scratch};

    check_host(&findings, host);
    return finding_codes(&findings);
}

/* The findings for a healthy host with one thing changed. */
#define WITH(change) \
    ({ \
        struct host host = healthy; \
        host.change; \
        judged(&host); \
    })

TEST(kernel_and_services)
{
    expect(judged(&healthy), "");
    expect(WITH(cgroup_problem = "no cgroup v2"), "E:cgroup-version");
    expect(WITH(controllers = "cpu memory"), "E:cgroup-controller");
    expect(WITH(systemd_version = 245), "E:systemd-version");
    expect(WITH(systemd_problem = "no bus"), "E:systemd-version");
    expect(WITH(trial_problem = "it did not take"), "E:device-filter");
    expect(WITH(tried = false), "N:device-filter");
    expect(WITH(set_up = false), "W:not-set-up");
    expect(WITH(gresd_problem = "masked"), "E:gresd");
    expect(WITH(sshd_skips_pam = true), "E:sshd-pam");
    expect(WITH(sshd_service = "other"), "E:sshd-pam");
    expect(WITH(scheduler_problem = "gresd cannot ask Slurm"), "E:scheduler-unanswered");
    expect(WITH(slurmd_stopped = true), "W:slurmd-stopped");
    expect(WITH(removes_ipc = true), "W:remove-ipc");
    expect(WITH(hub_servers = split(scratch, "ana", ",")), "W:hub-unfenced");
}

TEST(docker)
{
    struct strv one = split(scratch, "ana", ",");
    struct host host = healthy;

    host.docker = (struct docker){.outside = one, .driver_problem = "cgroupfs"};
    expect(judged(&host), ""); /* only root can have made them */
    host.docker.users = one;
    expect(judged(&host), "W:docker W:docker-driver W:container-outside");
    host.docker.set_up = true;
    expect(judged(&host), "N:docker E:docker-driver W:container-outside");
    host.docker = (struct docker){.bypassed = true, .unfenced = one};
    expect(judged(&host), "E:docker-proxy E:container-unfenced");
}

TEST(setup_is_not_told_what_it_will_mend)
{
    struct host host = healthy;

    host.set_up = false;
    host.removes_ipc = host.before_setup = true;
    expect(judged(&host), "");
}

TEST(groups)
{
    struct named_group named[] = {
        {"sudo", .exempt = true, .exists = true, .local = true},
        {"students", {"policy", 1}, .exists = true},
        {"ldap-admins", {"policy", 2}, .exempt = true, .exists = true},
        {"studnets", {"policy", 3}, .exists = false},
    };
    struct host host = healthy;

    host.groups = named;
    host.n_groups = ARRAY_SIZE(named);
    expect(judged(&host), "W:group-remote@2 E:group-missing@3");
}

static const char *pam_in_mode(const char *sshd, bool audit)
{
    struct findings findings = {.pool = scratch};

    put_file("pam.d/common", "# nothing\n\n\n\nsession optional pam_systemd.so\n");
    put_file("pam.d/sshd", sshd);
    check_pam(&findings, &(struct pam_directories){"pam.d", "vendor"}, audit);
    return finding_codes(&findings);
}

static const char *pam(const char *sshd)
{
    return pam_in_mode(sshd, false);
}

TEST(pam_order)
{
    static const struct example examples[] = {
        {"@include common\n" ACCOUNT SESSION, ""},
        {ACCOUNT "session sufficient pam_succeed_if.so uid eq 0\n" SESSION, ""},
        {ACCOUNT SESSION "@include common\n", "E:pam-order@5"},
        {ACCOUNT "session sufficient pam_sss.so\n" SESSION, "W:pam-skipped@2"},
        {ACCOUNT "session [success=1 default=ignore] pam_sss.so\n" SESSION, "W:pam-skipped@2"},
        {ACCOUNT "session optional pam_gres.so\n", "E:pam-control@2"},
        {ACCOUNT "#" SESSION, "E:pam-missing"},
        {SESSION, "W:pam-missing"},
        {"account required pam_slurm_adopt.so\n" ACCOUNT SESSION, "E:pam-adopt@1"},
        {"@include gone\n" ACCOUNT SESSION, "E:pam-unread@1"},
    };
    expect_each(pam, examples);
    expect(pam_in_mode("account required pam_slurm_adopt.so\n" ACCOUNT SESSION, true), "");

    put_file("vendor/cron", "session required pam_unix.so\n");
    expect(pam(ACCOUNT SESSION), "W:pam-missing");
}

static const char *account_rules(const char *rules)
{
    struct findings findings = {.pool = scratch};

    put_file("pam.d/sshd", rules);
    check_pam_rules(&findings, &(struct pam_directories){"pam.d", "vendor"});
    return finding_codes(&findings);
}

#define DEBIAN_ACCOUNT \
    "account [success=1 new_authtok_reqd=done default=ignore] pam_unix.so\n" \
    "account requisite pam_deny.so\naccount required pam_permit.so\n"

TEST(rules_that_can_refuse_or_skip)
{
    static const struct example examples[] = {
        {DEBIAN_ACCOUNT "account [success=1 default=ignore] pam_succeed_if.so uid eq 0\n" ACCOUNT,
         ""},
        {"account required pam_access.so\n" ACCOUNT, "W:pam-refuses@1"},
        {ACCOUNT "-account [default=die success=ok] pam_listfile.so\n", "W:pam-refuses@2"},
        {"account required pam_unix.so\naccount required pam_slurm.so\n", "W:pam-refuses@2"},
        {"account required pam_unix.so\naccount required pam_deny.so\n", "W:pam-refuses@2"},
        {"account optional pam_access.so\n" ACCOUNT, ""},
        {"account sufficient pam_access.so\n" ACCOUNT, "W:pam-skipped@1"},
        {"account [success=1 default=ignore] pam_listfile.so\n" ACCOUNT, "W:pam-skipped@1"},
        {"account sufficient pam_localuser.so\n" ACCOUNT, "N:pam-skipped@1"},
    };
    expect_each(account_rules, examples);
}

/* libpam's own verdict on the user who runs the test, under these lines of access.conf. */
static const char *tried(const char *before, const char *access_conf, const char *from)
{
    struct account self;

    expect_ok(account_by_uid(scratch, getuid(), &self, &problem));
    put_file("access.conf", access_conf);
    put_file("pam.d/sshd",
             format(DEBIAN_ACCOUNT "%saccount required pam_access.so accessfile=%s\n" ACCOUNT,
                    before, absolute("access.conf")));
    struct pam_refusal refusal = pam_try_account(
        scratch, &(struct pam_directories){"pam.d", "vendor"}, "sshd", self.name, from);
    return !refusal.step ? "admitted"
                         : format("%s by line %u", refusal.certain ? "refused" : "maybe refused",
                                  refusal.step->place.line);
}

TEST(libpam_says_whom_the_rules_refuse)
{
    const char *by_host = "+:ALL:192.0.2.7\n-:ALL:ALL\n";

    expect(tried("", "-:ALL:ALL\n", NULL), "refused by line 4");
    expect(tried("", "-:someone-else:ALL\n", NULL), "admitted");
    expect(tried("account sufficient pam_succeed_if.so uid >= 0\n", "-:ALL:ALL\n", NULL),
           "admitted");
    expect(tried("", by_host, NULL), "maybe refused by line 4");
    expect(tried("", by_host, "192.0.2.7"), "admitted");
    expect(tried("", by_host, "192.0.2.8"), "refused by line 4");
}

static const char *sshd(const char *settings)
{
    struct host host = healthy;

    host_read_sshd(scratch, &(struct pam_directories){"pam.d", "vendor"}, settings, &host);
    return judged(&host);
}

TEST(what_sshd_says_of_pam)
{
    static const struct example examples[] = {
        {"port 22\nusepam yes\npamservicename sshd\n", ""},
        {"usepam no\n", "E:sshd-pam"},
        {"Port 22\nUsePAM no\n", "E:sshd-pam"},
        {"PAMServiceName served\n", ""},
        {"PAMServiceName ignored\n", "E:sshd-pam"},
        {"PAMServiceName missing\n", "E:sshd-pam"},
    };
    put_file("pam.d/served", "session required pam_gres.so services=a,served\n");
    put_file("pam.d/ignored", SESSION);
    expect_each(sshd, examples);
}

TEST(logins_that_no_fence_reaches)
{
    struct host host = healthy;

    assert_true(is_unfenced_login(scratch, "/system.slice/ssh.service", 1001, -1));
    assert_true(is_unfenced_login(scratch, "/system.slice/xrdp.service", 1001, 1001));
    assert_false(is_unfenced_login(scratch, "/system.slice/backup.service", 1001, -1));
    assert_false(
        is_unfenced_login(scratch, "/user.slice/user-1001.slice/session-1.scope", 1001, 1001));
    assert_false(
        is_unfenced_login(scratch, "/system.slice/slurmstepd.scope/job_1/step_extern", 1001, 1001));

    host.unfenced = &(struct unfenced){.user = "ana"};
    host.n_unfenced = 1;
    expect(judged(&host), "E:login-unfenced");
    host.before_setup = true;
    expect(judged(&host), "W:login-unfenced");
}

static const char *script(const char *name, const char *text, mode_t mode)
{
    put_file(name, text);
    assert_int_equal(chmod(name, mode), 0);
    return name;
}

static const char *slurm(const char *prolog, bool early, bool confines, enum severity unwired)
{
    struct inventory inventory = {
        .slurm_conf_path = "slurm.conf",
        .slurm_confines = confines,
        .slurm = {.prologs = split(scratch, prolog, " "),
                  .epilogs = split(scratch, script("hook", "\"$gres\" hook slurm\n", 0755), " "),
                  .prolog_at_allocation = early},
    };
    struct findings findings = {.pool = scratch};

    check_slurm_hooks(&findings, &inventory, "state", unwired);
    return finding_codes(&findings);
}

TEST(slurm_hooks)
{
    script("prolog.d/10-site", "# /etc/gres/slurm-hook\n", 0755);
    expect(slurm("hook", true, true, SEVERITY_ERROR), "");
    expect(slurm(NULL, true, true, SEVERITY_WARNING), "W:hook-unwired");
    expect(slurm("prolog.d/*", true, true, SEVERITY_ERROR), "E:hook-unwired");
    expect(slurm("elsewhere", true, true, SEVERITY_NOTE), "");
    expect(slurm("hook", false, false, SEVERITY_ERROR), "W:prolog-flags W:constrain-devices");

    script("prolog.d/20-gres", "/etc/gres/slurm-hook || exit\n", 0755);
    expect(slurm("prolog.d/*", true, true, SEVERITY_ERROR), "");
    expect(slurm(script("lame", "/etc/gres/slurm-hook\n", 0644), true, true, SEVERITY_ERROR),
           "E:hook-mode");
}

TEST(a_hook_among_a_directory_of_scripts)
{
    const char *all = script("all", format("exec run-parts '%s'\n", absolute("parts")), 0755);

    script("parts/10-site", format("%s\n", absolute(all)), 0755);
    script("parts/20-off", "/etc/gres/slurm-hook\n", 0644);
    expect(slurm(all, true, true, SEVERITY_ERROR), "E:hook-unwired");
    script("parts/50-gres", "exec /etc/gres/slurm-hook\n", 0755);
    expect(slurm(all, true, true, SEVERITY_ERROR), "");
}

TEST(a_hook_that_has_been_seen_to_run)
{
    const char *text = "for part in \"$0.d\"/*; do $part; done\n",
               *opaque = script("opaque", text, 0755);

    expect(slurm(opaque, true, true, SEVERITY_ERROR), "E:hook-unwired");
    await_clock_tick();
    put_file("state/" PROLOG_MARK, "");
    expect(slurm(opaque, true, true, SEVERITY_ERROR), "");
    expect(slurm(NULL, true, true, SEVERITY_ERROR), "E:hook-unwired");
    expect(slurm(script("opaque", "true\n", 0755), true, true, SEVERITY_ERROR), "E:hook-unwired");
}

TEST(torque_hooks)
{
    struct findings findings = {.pool = scratch};

    script("mom/prologue", "/etc/gres/torque-prologue \"$@\"\n", 0755);
    script("mom/prologue.parallel", "/etc/gres/torque-prologue \"$@\"\n", 0775);
    script("mom/epilogue", "/etc/gres/torque-prologue \"$@\"\n", 0755);
    check_torque_hooks(&findings, "mom", SEVERITY_ERROR);
    expect(finding_codes(&findings),
           "E:hook-unwired E:hook-mode W:hook-unwired W:torque-variable W:torque-starter");
}

static const char *mom_config(const char *text)
{
    struct findings findings = {.pool = scratch};

    put_file("mom/config", text);
    check_torque_hooks(&findings, "mom", SEVERITY_ERROR);
    /* The first four are about the scripts. */
    return finding_codes(&(struct findings){scratch, findings.at + 4, findings.n - 4});
}

TEST(torque_config)
{
#define STARTER "$job_starter /etc/gres/torque-starter\n"
    static const struct example examples[] = {
        {STARTER "$cuda_visible_devices false", ""},
        {"$CUDA_VISIBLE_DEVICES\tOff # why\r\n" STARTER, ""},
        {STARTER "#$cuda_visible_devices false", "W:torque-variable"},
        {STARTER "$cuda_visible_devices 0\n$cuda_visible_devices on", "W:torque-variable@3"},
        {"$cuda_visible_devices no\n$job_starter /bin/env", "W:torque-starter"},
        {STARTER "$cuda_visible_devices no\n$job_starter_run_privileged true",
         "E:torque-starter@3"},
    };

    expect_each(mom_config, examples);
}
