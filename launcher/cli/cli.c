#include "launcher/cli/cli.h"

#include <stdio.h>
#include <stdlib.h>

#define RECHECK_TIMEOUT (10 * USEC_PER_SEC)
/* Releasing a lease waits out KillGrace=. */
#define CALL_TIMEOUT (100 * USEC_PER_SEC)

enum { OPTION_JSON = OPTION_FIRST - 1 };

static struct option *all_options(struct cli *cli)
{
    struct option *options = NULL;
    size_t count = 0;

    for (const struct option *own = cli->command->options; own && own->name; own++)
        *PUSH(cli->pool, options, count) = *own;
    if (cli->command->reports)
        *PUSH(cli->pool, options, count) = (struct option){"json", no_argument, NULL, OPTION_JSON};
    *PUSH(cli->pool, options, count) = (struct option){"help", no_argument, NULL, 'h'};
    (void)PUSH(cli->pool, options, count);
    return options;
}

static const char *offending_option(struct cli *cli)
{
    const char *word = cli->argv[optind - 1];

    if (optopt > ' ' && optopt <= '~' && !after_prefix(word, "--"))
        return pool_printf(cli->pool, "-%c", optopt);
    return word;
}

int cli_option(struct cli *cli)
{
    const struct command *command = cli->command;
    const char *letters = pool_printf(cli->pool, "%s:h%s", command->launches ? "+" : "",
                                      or_else(command->letters, ""));
    int option;

    cli->options = cli->options ? cli->options : all_options(cli);
    while ((option = getopt_long(cli->argc, cli->argv, letters, cli->options, NULL)) == OPTION_JSON)
        cli->json = true;
    if (option == 'h') {
        (void)fputs(command->help, stdout);
        exit(EXIT_SUCCESS);
    }
    if (option == ':')
        cli_usage(cli, "%.60s needs a value", offending_option(cli));
    if (option == '?')
        cli_usage(cli, "%.60s is not an option of gres %s", offending_option(cli), command->name);
    return option;
}

void cli_expect_arguments(struct cli *cli, int least, int most)
{
    if (cli->argc - optind < least)
        cli_usage(cli, "an argument is missing");
    if (cli->argc - optind > most)
        cli_usage(cli, "'%.60s' is one argument too many", cli->argv[optind + most]);
}

const char *cli_output_file(struct cli *cli, const char *path)
{
    struct stat status;

    if (!*path || (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        cli_usage(cli, "--output replaces a plain file, and '%.200s' is none", path);
    return path;
}

void cli_usage(struct cli *cli, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *problem = pool_vprintf(cli->pool, format, args);
    va_end(args);
    cli_say("%s; see gres %s --help", problem, cli->command->name);
    exit(cli->command->launches ? EXIT_LAUNCHER : EXIT_USAGE);
}

int cli_fail(struct cli *cli)
{
    cli_say("%s", cli->error.text);
    return cli->command->launches ? EXIT_LAUNCHER : EXIT_REFUSED;
}

int cli_finish(struct cli *cli, int status)
{
    cli->bus = sd_bus_close_unref(cli->bus);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    cli_say("cannot write the output");
    return status ? status : EXIT_REFUSED;
}

void cli_say(const char *format, ...)
{
    char message[1024];
    va_list args;

    va_start(args, format);
    format_printable(message, sizeof(message), format, args);
    va_end(args);
    (void)fflush(stdout);
    (void)fprintf(stderr, "gres: %s\n", message);
}

int cli_call(struct cli *cli, const char *method, const struct call *call, struct reply *ret,
             struct record *rows)
{
    int r = gresd_call(cli->pool, &cli->bus, method, call, CALL_TIMEOUT, ret, rows, &cli->error);

    if (r < 0 && r != -EREMOTEIO) {
        cli->bus = sd_bus_close_unref(cli->bus);
        error_set(&cli->error, "%s; see systemctl status gresd", cli->error.text);
    }
    return r;
}

bool call_may_have_arrived(int result)
{
    return result == -ETIMEDOUT || result == -ECONNRESET || result == -ENOBUFS;
}

void cli_recheck_jobs(struct cli *cli, const struct view *view, bool with_drains)
{
    struct all_records records;
    struct reply reply;
    bool any = with_drains && view->inventory.slurm.release >= SLURM_26_11;

    if (has_leases(view->node.source) || all_records_load(&view->store, &records, &cli->error) < 0)
        return;
    EACH_GRANT (grant, &records)
        any |= (grant->partial && !grant->asked) || job_limit_is_stale(grant, time(NULL));
    if (any)
        (void)gresd_call(cli->pool, &cli->bus, "Recheck", &(struct call){.all = with_drains},
                         RECHECK_TIMEOUT, &reply, NULL, &cli->error);
}

int cli_load_records(struct cli *cli, const struct view *view, struct all_records *ret)
{
    struct record rows;
    struct reply reply;
    struct grant others;

    int r = all_records_load(&view->store, ret, &cli->error);
    if (r < 0 || !view->inventory.slurm.private_jobs || getuid() == 0)
        return r;
    r = cli_call(cli, "Others", &(struct call){0}, &reply, &rows);
    if (r >= 0)
        r = grant_read(&rows, &others, &cli->error);
    if (r >= 0 && (others.n_gres || !idset_empty(&others.cpus))) {
        struct holdings *holdings = all_records_of_user(cli->pool, ret, OTHER_USERS);
        *PUSH(cli->pool, holdings->grants, holdings->n_grants) = others;
    }
    return r;
}

int cli_load_node(struct cli *cli, struct view *ret)
{
    struct reply reply;

    view_load(cli->pool, ret);
    if (!ret->node.name || ret->node.problem || ret->node.policy_stamp != ret->policy.stamp) {
        int r = cli_call(cli, "Survey", &(struct call){0}, &reply, NULL);
        view_load(cli->pool, ret);
        if (r < 0 && !ret->node.name)
            return r;
    }
    if (!ret->node.has_inventory)
        return fail(&cli->error, EINVAL, "%s", or_else(ret->node.problem, ret->error.text));
    return 0;
}
