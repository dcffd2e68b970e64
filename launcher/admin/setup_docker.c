/* gres setup --docker. Docker keeps its own socket under a second name, and so needs no restart. */
#include <pwd.h>
#include <systemd/sd-daemon.h>

#include "launcher/admin/hooked_gpus.h"
#include "launcher/admin/setup.h"
#include "launcher/util/containers.h"
#include "launcher/util/process.h"
#include "launcher/util/program.h"

#define PATIENCE (120 * USEC_PER_SEC)
#define PROXY_USER "gres-docker"
#define OLD_PROXY "/usr/libexec/pam-gres/old-proxy" /* see debian/pam-gres.preinst */

static const struct edit drop_ins[] = {
    {.path = DOCKER_DROP_IN,
     .after = "# Written by gres setup --docker: a proxy takes over the socket's name.\n"
              "[Unit]\nWants=gres-docker.socket\n"},
    {.path = "/etc/systemd/system/docker.service.d/90-pam-gres.conf",
     .after = "# Written by gres setup --docker: containers that restart find their fences set.\n"
              "[Unit]\nWants=gres-docker.service\nAfter=gresd.service nss-user-lookup.target\n"
              "[Service]\nExecStartPre=-gres fence --docker\n"
              "ExecStartPost=-gres fence --docker\n"},
};

static int run(struct setup *setup, const char *const *argv)
{
    struct toolbox tools = {.deadline = monotonic_usec() + PATIENCE};
    const char *output;

    return program_output(setup->pool, &tools, argv, &output, setup->error);
}

/* By its files, as an image has no systemd to ask. */
static int check_proxy_is_installed(struct setup *setup)
{
    static const char *const roots[] = {"/etc", "/usr/local/lib", "/usr/lib", "/lib"};
    bool found = false;

    EACH (root, roots, ARRAY_SIZE(roots))
        found |= access(pool_printf(setup->pool, "%s/systemd/system/gres-docker.socket", *root),
                        F_OK) == 0;
    if (found && access(OLD_PROXY, F_OK) < 0)
        return 0;
    return fail(setup->error, ENOPKG,
                "--docker needs the proxy; install the package pam-gres-docker, or build from "
                "source with llhttp or http-parser");
}

static int check_docker(struct setup *setup)
{
    if (run(setup, ARGV("systemctl", "is-active", "--quiet", "docker.socket")) < 0 ||
        access(DOCKER_SOCKET, F_OK) < 0)
        return fail(setup->error, ENOENT,
                    "--docker needs Docker on " DOCKER_SOCKET
                    "; install it, and run systemctl enable --now docker.socket");
    int r = docker_check_driver(setup->pool, setup->error);
    if (r < 0)
        return r;

    struct daemons daemons = daemons_named(setup->pool, ARGV("dockerd"));
    EACH (daemon, daemons.at, daemons.n) {
        struct strv words = process_words(setup->pool, daemon->process.id.pid, "cmdline");
        if (strstr(strv_join(setup->pool, &words, " "), "fd://"))
            return 0;
    }
    return fail(setup->error, EINVAL,
                "dockerd makes its own socket, and would displace the proxy at each start; run it "
                "with -H fd://, as its own unit does");
}

int setup_plan_docker(struct setup *setup)
{
    if (!setup->docker && !setup->undoing)
        return 0;

    int r = setup_plan_files(setup, drop_ins, ARRAY_SIZE(drop_ins), &setup->docker_drop_ins);
    if (r >= 0 && !setup->undoing)
        r = check_proxy_is_installed(setup);
    return r < 0 || setup->undoing || setup->offline ? r : check_docker(setup);
}

static int start_proxy(struct setup *setup)
{
    int r =
        docker_is_proxied() ? 0 : run(setup, ARGV("systemctl", "restart", "gres-docker.socket"));

    if (r >= 0)
        r = run(setup, ARGV("systemctl", "start", "gres-docker.service"));
    if (r >= 0 && !docker_is_proxied())
        r = fail(setup->error, EIO, "it has not taken over " DOCKER_SOCKET);
    if (r >= 0)
        return 0;
    return fail(setup->error, -r,
                "Docker's proxy did not start: %s; see journalctl -u 'gres-docker.*'",
                setup->error->text);
}

int setup_change_docker(struct setup *setup)
{
    const struct edits *edits = &setup->docker_drop_ins;
    bool starts = setup->docker && !setup->undoing;
    int r = 0;
    bool is_live = !setup->offline && sd_booted() > 0;
    bool reloads = is_live && (edits->n || setup->needs_reload);

    if (reloads)
        hooked_gpus_keep(&setup->findings, setup->dry_run);
    if (setup->dry_run)
        return setup_carry_out(setup, edits);
    if (starts && !getpwnam(PROXY_USER))
        r = run(setup, ARGV("systemd-sysusers", "--inline",
                            ("u " PROXY_USER " - \"pam_gres's proxy for Docker\"")));
    EACH (edit, edits->at, edits->n)
        r = r < 0 ? r : setup_change_drop_in(setup, edit);
    if (r < 0 || !is_live)
        return r;
    if (reloads)
        r = run(setup, ARGV("systemctl", "daemon-reload"));
    if (r >= 0 && setup->undoing && (edits->n || docker_is_proxied()))
        r = run(setup, ARGV("systemctl", "stop", "gres-docker.socket", "gres-docker.service"));
    return r >= 0 && starts ? start_proxy(setup) : r;
}
