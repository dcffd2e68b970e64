/* What `gres check` finds in the host's facts, the PAM files and the scheduler's hooks. */
#include "launcher/check/host.h"
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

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
    expect(WITH(systemd_version = 249), "E:systemd-version");
    expect(WITH(systemd_problem = "no bus"), "E:systemd-version");
    expect(WITH(trial_problem = "it did not take"), "E:device-filter");
    expect(WITH(tried = false), "N:device-filter");
    expect(WITH(set_up = false), "W:not-set-up");
    expect(WITH(gresd_problem = "masked"), "E:gresd");
    expect(WITH(sshd_skips_pam = true), "E:sshd-pam");
    expect(WITH(removes_ipc = true), "W:remove-ipc");
    expect(WITH(docker_users = split(scratch, "ana", ",")), "W:docker");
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

static const char *script(const char *name, const char *text, mode_t mode)
{
    put_file(name, text);
    assert_int_equal(chmod(name, mode), 0);
    return name;
}

static const char *slurm(const char *prolog, const char *flags, bool confines,
                         enum severity unwired)
{
    struct inventory inventory = {
        .slurm_conf_path = "slurm.conf",
        .slurm_confines = confines,
        .slurm = {.prologs = split(scratch, prolog, " "),
                  .epilogs = split(scratch, script("hook", "\"$gres\" hook slurm\n", 0755), " "),
                  .prolog_flags = flags},
    };
    struct findings findings = {.pool = scratch};

    check_slurm_hooks(&findings, &inventory, unwired);
    return finding_codes(&findings);
}

TEST(slurm_hooks)
{
    script("prolog.d/10-site", "# /etc/gres/slurm-hook\n", 0755);
    expect(slurm("hook", "Contain", true, SEVERITY_ERROR), "");
    expect(slurm(NULL, "x11", true, SEVERITY_WARNING), "W:hook-unwired");
    expect(slurm("prolog.d/*", "Alloc", true, SEVERITY_ERROR), "E:hook-unwired");
    expect(slurm("elsewhere", "Alloc", true, SEVERITY_NOTE), "");
    expect(slurm("hook", "NoHold,Serial", false, SEVERITY_ERROR),
           "W:prolog-flags W:constrain-devices");

    script("prolog.d/20-gres", "/etc/gres/slurm-hook || exit\n", 0755);
    expect(slurm("prolog.d/*", "Alloc", true, SEVERITY_ERROR), "");
    expect(slurm(script("lame", "/etc/gres/slurm-hook\n", 0644), "Alloc", true, SEVERITY_ERROR),
           "E:hook-mode");
}

TEST(torque_hooks)
{
    struct findings findings = {.pool = scratch};

    script("mom/prologue", "/etc/gres/torque-prologue \"$@\"\n", 0755);
    script("mom/prologue.parallel", "/etc/gres/torque-prologue \"$@\"\n", 0775);
    script("mom/epilogue", "/etc/gres/torque-prologue \"$@\"\n", 0755);
    check_torque_hooks(&findings, "mom", SEVERITY_ERROR);
    expect(finding_codes(&findings), "E:hook-unwired E:hook-mode W:hook-unwired");
}
