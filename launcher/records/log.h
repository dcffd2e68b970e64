/* How root's programs write to the journal. */
#pragma once

#include "launcher/state/view.h"
#include "pam_gres/grant/journal.h"

/* Logs a fault of pam_gres. */
void log_problem(const char *format, ...) PRINTF(1);

/*
 * For gresd's main process. It logs to stderr, because the journal library would keep a descriptor
 * that the workers close.
 */
void log_from_gresd(const char *format, ...) PRINTF(1);

/* The fields of an entry about a grant, for journal_event(). */
struct event grant_event(const struct view *view, const char *name, const struct grant *grant,
                         const char *reason);
