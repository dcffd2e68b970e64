/* What the commands of gres share: options, messages, exit statuses and calls to gresd. */
#pragma once

#include <getopt.h>

#include "launcher/state/all_records.h"
#include "pam_gres/base/bus.h"
#include "pam_gres/grant/protocol.h"

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2, EXIT_LAUNCHER = 125 };

/* The value of a command's first long option that has no letter. */
#define OPTION_FIRST 0x110

struct cli {
    struct pool *pool; /* a fatal one */
    const struct command *command;
    int argc;
    char **argv; /* from the command's name on; after the options, the rest is at optind */
    bool json;
    sd_bus *bus;
    struct error error;
    struct option *options;
};

struct command {
    const char *name, *summary;
    const char *help;             /* usage, options and an example */
    const char *letters;          /* as for getopt; may be NULL */
    const struct option *options; /* ends with a zeroed entry; may be NULL. --help is added */
    bool reports;                 /* it takes --json */
    bool launches;                /* its options end at the first word; it fails with 125 */
    int (*run)(struct cli *cli);  /* returns the exit status */
};

extern const struct command run_command, shell_command, reserve_command, extend_command,
    release_command, use_command, status_command, info_command, inventory_command, topo_command,
    check_command, explain_command, report_command, history_command, submit_command, logs_command,
    wait_command, env_command, metrics_command, drain_command, resume_command, fence_command,
    setup_command, hook_command, show_command, retry_command, hold_command, unhold_command,
    top_command, calendar_command;

/* What systemd runs for a submitted run. Returns the exit status. */
int supervise(struct cli *cli, const char *id);
/* gres --notify ID and gres --keep-session ID, which gresd starts too. */
int notify(struct cli *cli, const char *id);
int keep_session(struct cli *cli, const char *id);

/* The next of the command's own options, or -1. It exits on --help and on bad usage. */
int cli_option(struct cli *cli);

/* After the options: exits with a usage error unless there are this many arguments. */
void cli_expect_arguments(struct cli *cli, int least, int most);

/* The value of an --output that file_write() may replace; else it exits with a usage error. */
const char *cli_output_file(struct cli *cli, const char *path);

/* Says what is wrong and where the help is, and exits. */
__attribute__((noreturn)) void cli_usage(struct cli *cli, const char *format, ...) PRINTF(2);

/* Prints cli->error, and returns the command's status for a refusal. */
int cli_fail(struct cli *cli);

/* Returns the program's exit status: the command's, unless its output was lost. */
int cli_finish(struct cli *cli, int status);

/* "gres: ..." on stderr, with control characters replaced. */
void cli_say(const char *format, ...) PRINTF(1);

/* Returns -EREMOTEIO if gresd refused. `rows` may be NULL. */
int cli_call(struct cli *cli, const char *method, const struct call *call, struct reply *ret,
             struct record *rows);
/* Whether a call that failed so may have arrived, or may soon: gresd died, or is too busy. */
bool call_may_have_arrived(int result);

/* Has gresd ask the scheduler about the jobs whose names or limits are unknown or stale, if any. */
void cli_recheck_jobs(struct cli *cli, const struct view *view, bool with_drains);

/* Everyone's grants; where jobs are private, a user's own and one of OTHER_USERS. */
int cli_load_records(struct cli *cli, const struct view *view, struct all_records *ret);

/* Reads gresd's records, starting gresd if there are none. Fails if it has no view of the node. */
int cli_load_node(struct cli *cli, struct view *ret);
