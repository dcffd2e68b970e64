/* Reads entries back from the journal. */
#pragma once

#include <systemd/sd-journal.h>

#include "pam_gres/base/pool.h"

#define AUTO_JOURNAL CLEANUP(sd_journal_closep)

/* Both are of the entry that the journal is at. The field is NULL if the entry lacks it. */
const char *journal_field(struct pool *pool, sd_journal *journal, const char *name);
int64_t journal_time(sd_journal *journal);

/* The time of the last entry of a boot, or 0. It moves the journal, and drops its matches. */
int64_t journal_end_of_boot(struct pool *pool, sd_journal *journal, const char *boot);
