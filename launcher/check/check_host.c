/* What the kernel, systemd and the accounts must be like for the promises to hold. */
#include "launcher/check/host.h"
#include "launcher/util/containers.h"
#include "launcher/util/fatal_pool.h"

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
    if (host->run_is_full) { /* the trial then fails too, whatever the kernel has */
        finding_add(findings, SEVERITY_ERROR, "run-full", NOWHERE,
                    "/run is full, so no grant or login can be recorded");
        finding_fix(findings, "make room there; du -xh /run | sort -h shows what has taken it");
    } else if (host->trial_problem) {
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

static void check_selinux(struct findings *findings, const struct host *host)
{
    const struct selinux *selinux = &host->selinux;

    if (!selinux->lacks_module && !selinux->mislabelled)
        return;
    finding_add(findings, selinux->enforcing && !host->audit ? SEVERITY_ERROR : SEVERITY_WARNING,
                "selinux", NOWHERE, "%s, so %s every login that is not exempt",
                selinux->lacks_module ? "SELinux's policy lacks the pam_gres module"
                                      : STATE_DIRECTORY " does not have its SELinux label",
                selinux->enforcing ? "pam_gres would refuse" : "enforcing it would refuse");
    finding_fix(findings, "run %srestorecon -R " STATE_DIRECTORY,
                selinux->lacks_module ? "semodule -X 200 -i " SELINUX_MODULE " && " : "");
}

static void check_services(struct findings *findings, const struct host *host)
{
    if (host->pam_problem)
        finding_from_text(findings, SEVERITY_WARNING, "pam-unread", host->pam_problem,
                          "make it readable, or run gres check as root");
    if (!host->set_up && !host->before_setup) {
        finding_add(findings, host->quick ? SEVERITY_ERROR : SEVERITY_WARNING, "not-set-up",
                    NOWHERE, "no PAM file calls pam_gres, so no login is confined");
        finding_fix(findings, "run gres setup");
    }
    if (host->gresd_problem)
        finding_from_text(findings, SEVERITY_ERROR, "gresd", host->gresd_problem,
                          "see systemctl status gresd");
    /* Under a scheduler only the history waits for the store, which is no reason to drain a node.
     */
    if (host->store_problem) {
        finding_add(findings, host->has_leases ? SEVERITY_ERROR : SEVERITY_WARNING, "store",
                    NOWHERE, "%s", host->store_problem);
        finding_fix(
            findings,
            "mend the disk, end the other program, or restore the store as docs/store.md says");
    }
    if (host->scheduler_problem)
        finding_from_text(findings, SEVERITY_ERROR, "scheduler-unanswered", host->scheduler_problem,
                          "start the scheduler, or see why gresd.service cannot reach it");
    if (host->slurmd_stopped) {
        finding_add(findings, SEVERITY_WARNING, "slurmd-stopped", NOWHERE,
                    "slurmd does not run, so no job can start, and nobody can log in with one");
        finding_fix(findings, "start it; or, to lease out the GPUs without Slurm, run gres setup "
                              "--scheduler=none");
    }
    if (host->sshd_service) {
        finding_add(findings, SEVERITY_ERROR, "sshd-pam", (struct place){"/etc/ssh/sshd_config", 0},
                    "sshd has PAMServiceName %s, so its logins never meet pam_gres",
                    host->sshd_service);
        finding_fix(findings,
                    "take that out, or give that PAM file the lines of /etc/pam.d/sshd "
                    "with the module option services=%s",
                    host->sshd_service);
    }
    if (host->sshd_skips_pam) {
        finding_add(findings, SEVERITY_ERROR, "sshd-pam", (struct place){"/etc/ssh/sshd_config", 0},
                    "sshd has UsePAM no, so its logins never meet pam_gres");
        finding_fix(findings, "set UsePAM yes, and reload sshd");
    }
    if (host->tmux_moves_panes && host->set_up && !host->before_setup) {
        finding_add(findings, SEVERITY_NOTE, "tmux-panes", NOWHERE,
                    "tmux 3.4 and later move each pane out of its login's grant, into the fence");
        finding_fix(findings, "run gres setup again");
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

static void check_records(struct findings *findings, const struct host *host)
{
    bool said = false;

    EACH (finding, findings->at, findings->n)
        said |= streq(finding->code, "inventory") || streq(finding->code, "no-slurm-node");
    if (host->inventory_problem && !said && !host->cgroup_problem)
        finding_from_text(findings, SEVERITY_ERROR, "inventory", host->inventory_problem,
                          "see journalctl -u gresd");
    EACH_STRING (grant, host->outlived) {
        finding_add(findings, SEVERITY_WARNING, "grant-outlives-gres", NOWHERE,
                    "%s, which the inventory no longer lists so", *grant);
        finding_fix(findings, "restore the line, or let the grant end; until then nobody else gets "
                              "that device");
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
}

static void check_docker(struct findings *findings, const struct host *host)
{
    const struct docker *docker = &host->docker;
    struct pool *pool = findings->pool;
    enum severity broken = host->before_setup ? SEVERITY_WARNING : SEVERITY_ERROR;

    if (docker->users.n && docker->set_up) {
        finding_add(findings, SEVERITY_NOTE, "docker", NOWHERE,
                    "the docker group's containers are fenced, but its members can still become "
                    "root: %s",
                    strv_join(pool, &docker->users, ", "));
        finding_fix(findings, "give those whom you do not trust rootless Docker or Podman");
    } else if (docker->users.n) {
        finding_add(findings, SEVERITY_WARNING, "docker", NOWHERE,
                    "the docker group gives its members every GPU, and root: %s",
                    strv_join(pool, &docker->users, ", "));
        finding_fix(findings, "fence their containers with gres setup --docker, or take them out "
                              "with gpasswd -d USER docker; rootless Docker and Podman stay within "
                              "the fence");
    }
    if (docker->bypassed) {
        finding_add(findings, broken, "docker-proxy", NOWHERE,
                    DOCKER_SOCKET " does not lead to the proxy, so new containers are not fenced");
        finding_fix(findings, "run gres setup --docker again");
    }
    if (docker->driver_problem && (docker->set_up || docker->users.n))
        finding_from_text(findings, docker->set_up ? broken : SEVERITY_WARNING, "docker-driver",
                          docker->driver_problem, "use the systemd driver");
    if (docker->own_parent && docker->set_up) {
        finding_add(findings, SEVERITY_WARNING, "docker-cgroup-parent", NOWHERE,
                    "Docker has the cgroup-parent %s, whose limits do not reach users' containers, "
                    "as those run in their users' fences",
                    docker->own_parent);
        finding_fix(findings, "put those limits on user.slice, or for each user into "
                              "/etc/systemd/system/user-.slice.d; then take cgroup-parent out of "
                              "Docker's settings, unless root's containers need it");
    }
    if (docker->outside.n && (docker->set_up || docker->users.n)) {
        finding_add(findings, SEVERITY_WARNING, "container-outside", NOWHERE,
                    "these containers are in no user's fence, and can open every GPU that they "
                    "were given: %s",
                    strv_join(pool, &docker->outside, ", "));
        finding_fix(findings, "unless they are root's, have their users remove them, and run them "
                              "anew after gres setup --docker");
    }
    if (docker->unfenced.n) {
        finding_add(findings, broken, "container-unfenced", NOWHERE,
                    "these containers are in the slice of a user whose fence is not set: %s",
                    strv_join(pool, &docker->unfenced, ", "));
        finding_fix(findings, "run gres fence USER, and restart them");
    }
}

static void check_hub(struct findings *findings, const struct host *host)
{
    if (!host->hub_servers.n)
        return;
    finding_add(findings, SEVERITY_WARNING, "hub-unfenced", NOWHERE,
                "JupyterHub runs servers outside their users' fences, where they can open other "
                "users' GPUs: %s",
                strv_join(findings->pool, &host->hub_servers, ", "));
    finding_fix(findings, "set c.Spawner.cmd = ['gres', 'run', '--fence', '--', "
                          "'jupyterhub-singleuser'], leave open_sessions off, and restart the hub");
}

static void check_logins(struct findings *findings, const struct host *host)
{
    bool enforced = !host->before_setup && !host->audit;

    EACH (entry, host->unfenced, host->n_unfenced) {
        const char *pids = strv_join(findings->pool, &entry->pids, " ");
        finding_add(findings, enforced && !host->exempts_logins ? SEVERITY_ERROR : SEVERITY_WARNING,
                    "login-unfenced", NOWHERE,
                    "%s has processes from a login that no fence reaches, so they %s every GPU",
                    entry->user, enforced ? "can open" : "will keep");
        finding_fix(findings, "have %s log in again%s, and end them: kill %s", entry->user,
                    enforced ? "" : " once pam_gres enforces", pids);
    }
    if (!host->locked_out.n)
        return;
    finding_add(findings, host->before_setup ? SEVERITY_WARNING : SEVERITY_ERROR, "locked-out",
                host->refusing_rule->place, "%s refuses %s, whatever pam_gres says",
                host->refusing_rule->line.module,
                strv_join(findings->pool, &host->locked_out, ", "));
    finding_fix(findings, "take this line out, or have it admit them");
}

void check_host(struct findings *findings, const struct host *host)
{
    check_kernel(findings, host);
    check_selinux(findings, host);
    check_services(findings, host);
    check_records(findings, host);
    check_groups(findings, host);
    check_docker(findings, host);
    check_hub(findings, host);
    check_logins(findings, host);
}
