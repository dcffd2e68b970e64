/* Reads and edits the text of a PAM file. Pure, and for a fatal pool. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define PAM_MODULE "pam_gres.so"

/* A rule with the lines that continue it, or one comment or blank line. */
struct pam_line {
    const char *text; /* as written, with its newline */
    unsigned number;
    bool unfinished; /* the file ends after a backslash */

    /* NULL where the line has none. "@include FILE" has the control include, and no type. */
    const char *type, *control, *module;
    struct strv arguments;
};

struct pam_lines {
    struct pam_line *at;
    size_t n;
};

/* What `gres setup` writes for one service. */
struct pam_block {
    bool account;         /* that phase as well as the session */
    int64_t system_below; /* local accounts below this uid jump over the module; 0 for none */
    struct strv groups;   /* so do their members */
};

struct pam_lines pam_parse(struct pool *pool, const char *text);
/* Whether the rule calls this module, by its name alone or by a path. */
bool pam_line_calls(const struct pam_line *line, const char *module);

/* Fails for a name that a PAM file cannot hold. */
int pam_check_group(const char *group, struct error *error);

/* The block's lines. Module options that the admin gave in the block of `text` are kept. */
const char *pam_block_format(struct pool *pool, const char *text, const struct pam_block *block);
/* The text with the block at its end, and no other. */
const char *pam_block_put(struct pool *pool, const char *text, const struct pam_block *block);
/* The reverse. Lines that someone added, even inside the block, stay. */
const char *pam_block_remove(struct pool *pool, const char *text);
/* Adds the groups that the text's block exempts and the list lacks. */
void pam_block_groups(struct pool *pool, const char *text, struct strv *groups);

/* Puts a rule that does nothing in place of each that calls the module, so that jumps still fit. */
const char *pam_disarm(struct pool *pool, const char *text);

/* A file for /etc/pam.d that only includes the distribution's own. */
const char *pam_wrapper_for(struct pool *pool, const char *path);
