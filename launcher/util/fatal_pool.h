/* Unlike the module, the programs stop when memory is out: all their state is on disk. */
#pragma once

#include "launcher/common/sets.h"
#include "pam_gres/base/text.h"

__attribute__((noreturn)) void die_out_of_memory(void);

/* Declares a pool whose allocations cannot fail. */
#define FATAL_POOL(name) AUTO_POOL struct pool name = {.exhausted = die_out_of_memory}

/* For a fatal pool: the pieces of the text between any of the separators. NULL has none. */
struct strv split(struct pool *pool, const char *text, const char *separators);

/* For a fatal pool: the names in a directory, or none if it cannot be read. */
struct strv names_in(struct pool *pool, const char *path_format, ...) PRINTF(2);

/* For a fatal pool: a copy that has been through make_printable(). */
char *printable_copy(struct pool *pool, const char *text);
