/*
 * A login without sshd: one phase of a PAM service or both, then a command as the user.
 * Usage: pam_login account|session|both DIRECTORY SERVICE USER COMMAND...
 * It exits with 1 if PAM refuses.
 */
#include <err.h>
#include <grp.h>
#include <pwd.h>
#include <security/pam_appl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int show_messages(int count, const struct pam_message **messages,
                         struct pam_response **responses, void *unused)
{
    (void)unused;
    for (int i = 0; i < count; i++)
        (void)fprintf(stderr, "%s\n", messages[i]->msg);
    *responses = calloc(count, sizeof(**responses));
    return *responses ? PAM_SUCCESS : PAM_BUF_ERR;
}

int main(int argc, char **argv)
{
    struct pam_conv conversation = {.conv = show_messages};
    pam_handle_t *pam = NULL;

    if (argc < 6)
        errx(2, "usage: pam_login account|session|both DIRECTORY SERVICE USER COMMAND...");
    if (pam_start_confdir(argv[3], argv[4], &conversation, argv[2], &pam) != PAM_SUCCESS)
        errx(2, "cannot load %s/%s", argv[2], argv[3]);

    int code = strcmp(argv[1], "session") == 0 ? PAM_SUCCESS : pam_acct_mgmt(pam, 0);
    if (code == PAM_SUCCESS && strcmp(argv[1], "account") != 0)
        code = pam_open_session(pam, 0);
    if (code != PAM_SUCCESS)
        errx(1, "%s", pam_strerror(pam, code));

    const struct passwd *user = getpwnam(argv[4]);
    if (!user || initgroups(user->pw_name, user->pw_gid) < 0 || setgid(user->pw_gid) < 0 ||
        setuid(user->pw_uid) < 0)
        err(2, "cannot become %s", argv[4]);
    execvpe(argv[5], argv + 5, pam_getenvlist(pam));
    err(2, "%s", argv[5]);
}
