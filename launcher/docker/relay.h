/* Moves the bytes between one client and Docker. */
#pragma once

#include "launcher/docker/conversation.h"

/* Returns when either side is done. Neither direction ever waits for the other. */
void relay(int client, int daemon, struct conversation *talk);
