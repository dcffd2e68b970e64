/*
 * The Key=Value syntax of gres.conf, slurm.conf, the policy and the records: '#' comments,
 * lines continued by a backslash, blanks around '=', and double quotes around blanks.
 */
#pragma once

#include "pam_gres/base/file.h"

struct place {
    const char *path;
    unsigned line; /* 0 for the file as a whole */
};

struct pair {
    const char *key, *value;
};

struct line {
    struct place place;
    const char *text; /* without comments, continuations or escapes; never empty */
    size_t indent;    /* how many blanks came before it */
    const char *word; /* after line_split(): a first word that has no '=', or NULL */
    struct pair *pairs;
    size_t n_pairs;
};

struct lexer {
    struct pool *pool;
    struct place place;
    const char *cursor;
};

#define fail_at(error, place, ...) \
    (error_set((error), __VA_ARGS__), error_locate((error), (place)), -EINVAL)

/* Puts "file:line: " before the description. */
void error_locate(struct error *error, struct place place);

int lexer_start(struct pool *pool, const struct file *file, struct lexer *ret, struct error *error);

/* Returns 1 with the next line that is not blank, or 0 at the end. */
int lexer_next(struct lexer *lexer, struct line *ret, struct error *error);

/*
 * Fills in the line's word and pairs, on failure those before the fault. Returns -EILSEQ if all
 * that is wrong is a character that only looks like one of the syntax, such as a curly quote.
 */
int line_split(struct pool *pool, struct line *line, struct error *error);

/* The last value of the key, in any letter case, or NULL. */
const char *line_value(const struct line *line, const char *key);
