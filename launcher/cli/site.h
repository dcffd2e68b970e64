/* A submitted run's directory and log, which can be away or hang when its turn comes. */
#pragma once

#include "launcher/cli/cli.h"

/* Enters the directory, and sends all output to the log. After a fault, cli->error names the path.
 */
enum run_fault site_enter(struct cli *cli, const char *directory, const char *log);
