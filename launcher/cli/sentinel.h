/*
 * A command that leaves a systemd service leaves a sentinel behind. That passes on the signals
 * which the service gets, and lasts as long as the command's scope. If it is killed, gresd kills
 * the scope. So the service's own settings for a stop or a restart apply.
 */
#pragma once

#include "launcher/cli/cli.h"

/* Call this before the move. Outside a service it does nothing, and leaves `ret_socket` alone. */
int sentinel_start(struct cli *cli, struct call *call, int *ret_socket);

/* Tells the sentinel which scope this process is in now. */
void sentinel_hand_over(struct cli *cli, int socket);
