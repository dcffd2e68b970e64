/*
 * The format of the files under /run/gres and of gresd's requests and replies: a Version= line,
 * rows of "Word Key=Value ...", and an End line that shows the record is whole. Values are
 * percent-encoded, zero values are left out, and unknown rows and keys are skipped.
 */
#pragma once

#include "pam_gres/base/idset.h"
#include "pam_gres/base/lexer.h"

enum field_kind {
    FIELD_STRING,
    FIELD_STRINGS,
    FIELD_BOOL,
    FIELD_INT,
    FIELD_UNSIGNED,
    FIELD_INT64,
    FIELD_IDSET,
    FIELD_CHOICE,
};

struct field {
    const char *key;
    enum field_kind kind;
    size_t offset;
    const char *const *choices;
};

/* clang-format off */
#define FIELD(key, type, member) \
    {key, _Generic(((type *)NULL)->member, const char *: FIELD_STRING, \
                   struct strv: FIELD_STRINGS, bool: FIELD_BOOL, int: FIELD_INT, \
                   unsigned: FIELD_UNSIGNED, int64_t: FIELD_INT64, struct idset: FIELD_IDSET), \
     offsetof(type, member), NULL}
/* An enum, stored by name. Its zero value may have an empty name, and is then left out. */
#define CHOICE(key, type, member, names) {key, FIELD_CHOICE, offsetof(type, member), names}
#define ROW_TYPE(word, type, fields) {word, sizeof(type), fields, ARRAY_SIZE(fields), 0}
/* The row that starts a record, and gives it its version. */
#define RECORD_TYPE(word, version, type, fields) {word, sizeof(type), fields, ARRAY_SIZE(fields), version}
/* clang-format on */

struct row_type {
    const char *word;
    size_t size;
    const struct field *fields;
    size_t n_fields;
    int version; /* the one that is written, and the newest that is read; 0 for a later row */
};

struct record {
    struct pool *pool;
    const char *path;
    int64_t version;
    struct line *rows;
    size_t n_rows;
};

/* Appends one row to the body of a record, whose first row is of a RECORD_TYPE. */
void row_write(struct text *body, const struct row_type *type, const void *object);

/* The whole record for a body, or NULL if memory ran out. */
const char *record_seal(const struct text *body);
int record_save(const char *path, const struct text *body, struct error *error);

/* Both return -EINVAL for whatever is wrong with the text. */
int record_parse(struct pool *pool, const char *name, const char *text, struct record *ret,
                 struct error *error);
int record_load(struct pool *pool, const char *path, struct record *ret, struct error *error);

/* Overwrites the object with the first row of the type, which must be there. */
int record_get(const struct record *record, const struct row_type *type, void *object,
               struct error *error);
/* Appends every row of the type to an array, given by its address. */
int record_list(const struct record *record, const struct row_type *type, void *array_address,
                size_t *count, struct error *error);

/* Loads a record of a single row. */
int row_load(struct pool *pool, const char *path, const struct row_type *type, void *object,
             struct error *error);
