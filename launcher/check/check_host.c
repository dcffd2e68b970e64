/* What the kernel, systemd and the accounts must be like for the promises to hold. */
#include "launcher/broker/systemd.h"
#include "launcher/check/host.h"
#include "launcher/util/memory.h"

static void check_kernel(struct findings *findings, const struct host *host)
{
    static const char *const needed[] = {"cpuset", "memory"};
    struct strv controllers = split(findings->pool, host->controllers, " ");

    if (host->cgroup_problem)
        finding_from_text(findings, SEVERITY_ERROR, "cgroup-version", host->cgroup_problem,
                          "boot with cgroup v2");
    EACH (controller, needed, host->cgroup_problem ? 0 : ARRAY_SIZE(needed)) {
        if (strv_has(&controllers, *controller))
            continue;
        finding_add(findings, SEVERITY_ERROR, "cgroup-controller", NOWHERE,
                    "cgroup v2 has no %s controller here", *controller);
        finding_fix(findings, "take it out of cgroup_disable= on the kernel's command line, and "
                              "mount no cgroup v1 for it");
    }
    if (host->systemd_problem) {
        finding_from_text(findings, SEVERITY_ERROR, "systemd-version", host->systemd_problem,
                          "the node has to run systemd and its system bus");
    } else if (host->systemd_version < OLDEST_SYSTEMD) {
        finding_add(findings, SEVERITY_ERROR, "systemd-version", NOWHERE, "systemd %d is too old",
                    host->systemd_version);
        finding_fix(findings, "upgrade to a system with systemd %d or later", OLDEST_SYSTEMD);
    }
    if (host->trial_problem) {
        finding_add(findings, SEVERITY_ERROR, "device-filter", NOWHERE,
                    "a trial scope was not confined, so every login would be refused: %s",
                    host->trial_problem);
        finding_fix(findings, "the kernel needs CONFIG_CGROUP_BPF, and systemd "
                              "the right to use it; see journalctl -b _PID=1");
    } else if (!host->tried && !host->cgroup_problem && !host->systemd_problem) {
        finding_add(findings, SEVERITY_NOTE, "device-filter", NOWHERE,
                    "only root can try whether the device filter works");
        finding_fix(findings, "run gres check as root");
    }
}

static void check_services(struct findings *findings, const struct host *host)
{
    if (!host->set_up && !host->before_setup) {
        finding_add(findings, SEVERITY_WARNING, "not-set-up", NOWHERE,
                    "no PAM file calls pam_gres, so no login is confined");
        finding_fix(findings, "run gres setup");
    }
    if (host->gresd_problem)
        finding_from_text(findings, SEVERITY_ERROR, "gresd", host->gresd_problem,
                          "see systemctl status gresd");
    if (host->sshd_skips_pam) {
        finding_add(findings, SEVERITY_ERROR, "sshd-pam", (struct place){"/etc/ssh/sshd_config", 0},
                    "sshd has UsePAM no, so its logins never meet pam_gres");
        finding_fix(findings, "set UsePAM yes, and reload sshd");
    }
    if (host->removes_ipc && !host->before_setup) {
        finding_add(findings, SEVERITY_WARNING, "remove-ipc", NOWHERE,
                    "logind has RemoveIPC=yes, so a user's last logout deletes the shared memory "
                    "of their running jobs");
        finding_fix(
            findings,
            "run gres setup, or set RemoveIPC=no in logind.conf and restart systemd-logind");
    }
}

static void check_groups(struct findings *findings, const struct host *host)
{
    EACH (group, host->groups, host->n_groups) {
        if (!group->exists) {
            finding_add(findings, SEVERITY_ERROR, "group-missing", group->place,
                        "the group %s cannot be found, so %s", group->name,
                        group->place.path ? "logins that reach this line are refused"
                                          : "it exempts nobody");
            finding_fix(findings, "create it, or correct its name");
        } else if (group->exempt && !group->local) {
            finding_add(findings, SEVERITY_WARNING, "group-remote", group->place,
                        "the exempt group %s is not in /etc/group, so its members are locked out "
                        "while the directory is down",
                        group->name);
            finding_fix(findings, "exempt a local group as well, with gres setup --exempt");
        }
    }
    if (host->docker_users.n) {
        finding_add(findings, SEVERITY_WARNING, "docker", NOWHERE,
                    "the docker group gives its members every GPU, and root: %s",
                    strv_join(findings->pool, &host->docker_users, ", "));
        finding_fix(findings, "take them out with gpasswd -d USER docker; rootless Docker and "
                              "Podman stay within the fence");
    }
}

void check_host(struct findings *findings, const struct host *host)
{
    check_kernel(findings, host);
    check_services(findings, host);
    check_groups(findings, host);
}
