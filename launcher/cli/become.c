#include "launcher/cli/become.h"

#include <stdlib.h>
#include <sys/capability.h>
#include <sys/resource.h>

#include "launcher/cli/defaults.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"

#define EXTRA_STACK (64 << 10)

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

int read_back(struct cli *cli)
{
    struct store store = {cli->pool, STATE_DIRECTORY};
    const char *cgroup = cgroup_of_process(cli->pool, getpid());

    struct scope scope;
    struct node node;

    int r = store_load_node(&store, &node, &cli->error);
    if (r < 0 || node.audit)
        return r;
    if (!cgroup || !cgroup_within(cgroup, cgroup_of_user(cli->pool, getuid(), NULL)))
        return fail(&cli->error, ESRCH, "gresd did not move this process into your slice");
    r = store_load_scope(&store, getuid(), basename(cgroup), &scope, &cli->error);
    if (r >= 0)
        r = verify_only(cli->pool, &node, &scope.files, &cli->error);
    if (r < 0 || (r = verify_reachable(&scope.files, &cli->error)) >= 0 || !scope.parent.pid)
        return r;
    return fail(&cli->error, -r, "%s; the service may lack a DeviceAllow= for it", cli->error.text);
}

void export_variables(struct pool *pool, const struct strv *variables)
{
    struct strv all = variables_with_defaults(pool, variables);

    EACH_STRING (entry, all) {
        if (strchr(*entry, '='))
            (void)putenv(pool_strdup(pool, *entry));
        else
            (void)unsetenv(*entry);
    }
    /* It may be from another host, or from a login that is over. */
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime && access(runtime, F_OK) < 0)
        (void)unsetenv("XDG_RUNTIME_DIR");
}

/* Emptying the inheritable set empties the ambient set with it. */
static int drop_inherited_capabilities(struct error *error)
{
    cap_t own = cap_get_proc();
    int r = !own || cap_clear_flag(own, CAP_INHERITABLE) < 0 || cap_set_proc(own) < 0
                ? fail_errno(error, "cannot clear the inheritable capabilities")
                : 0;

    (void)cap_free(own);
    return r;
}

/* execve() takes a quarter of the stack's limit, which the lease's variables may have passed. */
static bool make_room_for_variables(void)
{
    struct rlimit stack;

    if (getrlimit(RLIMIT_STACK, &stack) < 0 || stack.rlim_max - stack.rlim_cur < EXTRA_STACK)
        return false;
    stack.rlim_cur += EXTRA_STACK;
    return setrlimit(RLIMIT_STACK, &stack) == 0;
}

int become_command(struct cli *cli, char *const *command)
{
    if (drop_inherited_capabilities(&cli->error) < 0)
        return cli_fail(cli);
    execvp(command[0], command);
    if (errno == E2BIG && make_room_for_variables())
        execvp(command[0], command);

    int code = errno;
    cli_say("cannot run %.200s: %s", command[0], strerror(code));
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
