#include "launcher/cli/agent.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "launcher/cli/become.h"
#include "launcher/util/program.h"

int agent_call(struct cli *cli, const char *method, const struct call *call, struct reply *ret,
               struct record *rows)
{
    int r;

    while ((r = cli_call(cli, method, call, ret, rows)) < 0 &&
           (r != -EREMOTEIO || ends_with(cli->error.text, RETRY_ADVICE)))
        (void)sleep(1);
    /* The bus allows each user only so many connections. */
    cli->bus = sd_bus_close_unref(cli->bus);
    return r;
}

int agent_fetch(struct cli *cli, const char *method, struct call call, struct run *ret,
                struct launch *ret_launch)
{
    AUTO_FD int memory = memfd_create("gres-caller", MFD_CLOEXEC);
    struct reply reply = {0};
    struct stat status;
    struct record rows;

    call.descriptor = &memory;
    int r = memory < 0 ? fail_errno(&cli->error, "cannot fetch its command")
                       : agent_call(cli, method, &call, &reply, &rows);
    if (r >= 0)
        r = run_read(&rows, ret, &cli->error);
    if (r < 0)
        return r;
    size_t size = fstat(memory, &status) < 0 ? 0 : (size_t)status.st_size;
    char *text = pool_alloc(cli->pool, size + 1, 1);
    if (pread(memory, text, size, 0) < 0)
        return fail_errno(&cli->error, "cannot fetch its command");
    r = launch_parse(cli->pool, text, ret_launch, &cli->error);
    return r < 0 ? r : reply.queued;
}

int agent_become(struct cli *cli, const struct run *run, struct launch *launch, const char *line,
                 struct strv variables)
{
    traits_adopt(&launch->traits);
    (void)umask(launch->umask);
    /* putenv() would lose an entry that has no '=' or whose name comes twice. */
    *PUSH(cli->pool, launch->environment.at, launch->environment.n) = NULL;
    environ = (char **)launch->environment.at;
    if (run->ticket.array)
        strv_add(cli->pool, &variables, pool_printf(cli->pool, "GRES_ARRAY_INDEX=%d", run->index));
    /* One that it has inherited is another run's. */
    (void)unsetenv("GRES_RESTARTS");
    /* Python would else keep what it prints to a log until it has 8 KiB of it. */
    (void)setenv("PYTHONUNBUFFERED", "1", /* replace = */ false);
    export_variables(cli->pool, &variables);
    *PUSH(cli->pool, launch->command.at, launch->command.n) = NULL;
    const char *const *words = line ? ARGV(launch->shell, "-c", "--", line) : launch->command.at;
    return become_command(cli, (char *const *)words);
}
