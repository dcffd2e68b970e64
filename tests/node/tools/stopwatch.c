/*
 * Prints how many microseconds something takes, and for PAM, the process's peak memory in KiB.
 * Usage: stopwatch COMMAND...
 *        stopwatch --pam SERVICE USER [EARLIER]
 * The second times the account and session phases of a service in /etc/pam.bench. Between the
 * two it opens a session of the service EARLIER, which is not timed.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <security/pam_appl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "pam_gres/base/file.h"

#define SERVICES "/etc/pam.bench"

static int ignore_messages(int count, const struct pam_message **messages,
                           struct pam_response **responses, void *unused)
{
    (void)messages, (void)unused;
    *responses = calloc(count, sizeof(**responses));
    return *responses ? PAM_SUCCESS : PAM_BUF_ERR;
}

static void check(pam_handle_t *pam, int code, const char *service)
{
    if (code != PAM_SUCCESS)
        errx(1, "%s: %s", service, pam_strerror(pam, code));
}

static pam_handle_t *start(const char *service, const char *user)
{
    static const struct pam_conv conversation = {.conv = ignore_messages};
    pam_handle_t *pam = NULL;

    check(NULL, pam_start_confdir(service, user, &conversation, SERVICES, &pam), service);
    return pam;
}

static void time_login(const char *service, const char *user, const char *earlier)
{
    pam_handle_t *untimed = earlier ? start(earlier, user) : NULL;
    AUTO_POOL struct pool pool = {0};

    /* As in sshd, the name service is loaded before PAM starts. */
    if (!getpwnam(user))
        errx(1, "there is no user %s", user);
    int64_t took = -monotonic_usec();
    pam_handle_t *pam = start(service, user);
    check(pam, pam_acct_mgmt(pam, 0), service);
    took += monotonic_usec();
    if (untimed)
        check(untimed, pam_open_session(untimed, 0), earlier);
    took -= monotonic_usec();
    check(pam, pam_open_session(pam, 0), service);
    took += monotonic_usec();

    const char *peak = strstr(or_else(file_value(&pool, "/proc/self/status"), ""), "VmHWM:");
    printf("%" PRId64 " %ld\n", took, peak ? strtol(peak + strlen("VmHWM:"), NULL, 10) : 0);
    (void)pam_end(pam, pam_close_session(pam, 0));
    if (untimed)
        (void)pam_end(untimed, pam_close_session(untimed, 0));
}

static void time_command(char **command)
{
    int64_t began = monotonic_usec();
    int status = 1;

    if (fork() == 0) {
        (void)dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execvp(command[0], command);
        err(2, "%s", command[0]);
    }
    if (wait(&status) < 0 || status)
        errx(1, "%s failed", command[0]);
    printf("%" PRId64 "\n", monotonic_usec() - began);
}

int main(int argc, char **argv)
{
    if (argc >= 4 && streq(argv[1], "--pam"))
        time_login(argv[2], argv[3], argv[4]);
    else if (argc > 1)
        time_command(argv + 1);
    return argc < 2;
}
