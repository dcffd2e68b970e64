#include "launcher/cli/admin_commands.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>

/* gres-admin lies beside gres in a build, and in libexec once it is installed. */
static int run_admin(struct cli *cli)
{
    static const char *const places[] = {"", "/../libexec/pam-gres"};
    char own[PATH_MAX] = "";

    /* Not /proc/self/exe: the chroot of an image may have no /proc. */
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (!realpath((const char *)getauxval(AT_EXECFN), own)) {
        cli_say("cannot find its own program: %s", strerror(errno));
        return EXIT_REFUSED;
    }
    const char *directory = dirname(own), *path = NULL;
    EACH (place, places, ARRAY_SIZE(places)) {
        path = pool_printf(cli->pool, "%s%s/gres-admin", directory, *place);
        execv(path, cli->argv - 1);
    }
    cli_say("cannot run %s: %s; install pam_gres again", path, strerror(errno));
    return EXIT_REFUSED;
}

const struct command setup_command = {
    .name = "setup",
    .summary = "start or stop confining this node's logins (root)",
    .help = "Usage: gres setup [--scheduler NAME] [--exempt GROUPS] [--docker] [--offline]\n"
            "                  [--dry-run] [--json]\n"
            "       gres setup --undo [--docker] [--offline] [--dry-run] [--json]\n\n"
            "Checks the node, and adds pam_gres to the PAM files of sshd, login, cron, atd and\n"
            "systemd-user. Without a scheduler, GPUs that are in use become reservations of\n"
            "their users. It is safe to run again, and it never edits the scheduler's files.\n\n"
            "      --scheduler NAME slurm, pbs, torque or none; by default the policy's, else the\n"
            "                       one that runs or is installed\n"
            "      --exempt GROUPS  members of these groups get in unconfined, whatever is\n"
            "                       broken; without it the last list stays, and '' clears it\n"
            "      --docker         also put each user's Docker containers into that user's\n"
            "                       fence; with --undo, take back only that\n"
            "      --offline        only edit the files, as for an image\n"
            "  -n, --dry-run        show the changes, and make none\n"
            "      --undo           take the PAM lines out, and lift every fence\n"
            "      --json           print JSON, in which changed tells whether anything was\n\n"
            "Example:\n  sudo gres setup --exempt sudo\n",
    .letters = "n",
    .options = (const struct option[]){{"scheduler", required_argument, NULL, OPTION_SCHEDULER},
                                       {"exempt", required_argument, NULL, OPTION_EXEMPT},
                                       {"docker", no_argument, NULL, OPTION_DOCKER},
                                       {"offline", no_argument, NULL, OPTION_OFFLINE},
                                       {"dry-run", no_argument, NULL, 'n'},
                                       {"undo", no_argument, NULL, OPTION_UNDO},
                                       {0}},
    .reports = true,
    .run = run_admin,
};

const struct command hook_command = {
    .name = "hook",
    .summary = "tell gres that a job starts or ends (for the scheduler)",
    .help =
        "Usage: gres hook slurm [prolog | epilog]\n"
        "       gres hook torque-prologue JOB USER ...\n"
        "       gres hook torque-epilogue JOB USER ...\n"
        "       gres hook pbs-EVENT JOB USER [PID]\n\n"
        "Name the scripts in /etc/gres in the scheduler's configuration, not this command: they\n"
        "keep a fault of gres from draining the node. It gives up after 100 seconds.\n\n"
        "The exit status is 3 if a holder of a device outlives SIGKILL, or if a PBS job can\n"
        "never run here.\n\n"
        "Example, in slurm.conf:\n  Prolog=/etc/gres/slurm-hook\n  Epilog=/etc/gres/slurm-hook\n",
    .run = run_admin,
};
