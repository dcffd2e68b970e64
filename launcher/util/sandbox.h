/*
 * Parses text that users can shape in a child that can do nothing else. A user who subverts the
 * parser can falsify its answer, but gets none of root's other powers. For a fatal pool.
 */
#pragma once

#include "pam_gres/base/record.h"

/* Appends what it has read to `rows`. It has no files, and so no time zone and no name service. */
typedef int sandbox_parser(struct pool *pool, const void *input, struct text *rows,
                           struct error *error);

/*
 * Returns the parser's rows, whose values the caller has to check. Any failure that the parser
 * reports is -EINVAL, so that the parser cannot choose an errno that means more to the caller.
 */
int sandbox_parse(struct pool *pool, const char *name, sandbox_parser *parse, const void *input,
                  int64_t deadline, struct record *ret, struct error *error);
