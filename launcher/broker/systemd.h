/* The calls to systemd that only root's side makes. */
#pragma once

#include "launcher/broker/broker.h"
#include "pam_gres/confine/unit.h"

#define OLDEST_SYSTEMD 252

int systemd_version(struct broker *broker, int *ret);

/* These three do not wait for the unit. One that is gone already counts as stopped. */
int systemd_start(struct broker *broker, const char *unit);
int systemd_stop(struct broker *broker, const char *unit);
int systemd_kill(struct broker *broker, const char *unit);

int systemd_limit(struct broker *broker, const char *unit, const struct limits *limits,
                  unsigned which);
int systemd_start_scope(struct broker *broker, const struct new_scope *scope);
