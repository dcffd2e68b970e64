/* Follows a command's quotes as a shell would, to find what is sure to go wrong there. Pure. */
#pragma once

#include "pam_gres/base/error.h"

/* Zeroed for each command. */
struct shell_scan {
    char open[32]; /* a letter for each quote or bracket that is open, the innermost last */
    size_t depth;
    bool is_lost; /* the command has syntax that the scan cannot follow, so its quotes pass */
    bool in_word;
    char last; /* outside quotes and comments, and not a blank */

    /* Of the last line */
    size_t length; /* without its comment */
    bool continues;
};

/* Takes the command's next line, which has no line end and no blanks at its end. */
int shell_scan_line(struct shell_scan *scan, const char *line, struct error *error);

/* Whether a backslash at the end of the line and the line end are part of the command's text. */
bool shell_scan_is_literal(const struct shell_scan *scan);

/* After the last line: fails unless the command is whole, and stays in the foreground. */
int shell_scan_finish(const struct shell_scan *scan, const char *command, struct error *error);
