#include "pam_gres/base/record.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "pam_gres/base/quantity.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:*@+[]"
#define HEX "0123456789abcdef"

static void write_encoded(struct text *body, const char *value)
{
    while (*value) {
        size_t plain = strspn(value, PLAIN);
        text_add_bytes(body, value, plain);
        value += plain;
        if (*value)
            text_add(body, "%%%02x", (unsigned char)*value++);
    }
}

static void write_strings(struct text *body, const char *key, const char *const *values, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        if (i == 0)
            text_add(body, " %s=%s", key, *values[0] ? "" : "\"\"");
        else
            text_add_bytes(body, ",", 1);
        write_encoded(body, values[i]);
    }
}

static void write_number(struct text *body, const char *key, int64_t number)
{
    if (number)
        text_add(body, " %s=%" PRId64, key, number);
}

static void write_idset(struct text *body, const char *key, const struct idset *set)
{
    const char *list = idset_format(body->pool, set);

    body->failed |= !list;
    if (list && *list)
        text_add(body, " %s=%s", key, list);
}

static void write_field(struct text *body, const struct field *field, const void *value)
{
    const struct strv *list = value;

    switch (field->kind) {
    case FIELD_STRING:
        write_strings(body, field->key, value, *(const char *const *)value != NULL);
        break;
    case FIELD_STRINGS:
        write_strings(body, field->key, list->at, list->n);
        break;
    case FIELD_BOOL:
        write_number(body, field->key, *(const bool *)value);
        break;
    case FIELD_INT:
        write_number(body, field->key, *(const int *)value);
        break;
    case FIELD_UNSIGNED:
        write_number(body, field->key, *(const unsigned *)value);
        break;
    case FIELD_INT64:
        write_number(body, field->key, *(const int64_t *)value);
        break;
    case FIELD_IDSET:
        write_idset(body, field->key, value);
        break;
    case FIELD_CHOICE:
        if (*field->choices[*(const unsigned *)value])
            text_add(body, " %s=%s", field->key, field->choices[*(const unsigned *)value]);
        break;
    }
}

void row_write(struct text *body, const struct row_type *type, const void *object)
{
    if (type->version)
        text_add(body, "Version=%d\n", type->version);
    text_add(body, "%s", type->word);
    EACH (field, type->fields, type->n_fields)
        write_field(body, field, (const char *)object + field->offset);
    text_add(body, "\n");
}

const char *record_seal(const struct text *body)
{
    const char *rows = text_get(body);
    return rows ? pool_printf(body->pool, "%sEnd\n", rows) : NULL;
}

int record_save(const char *path, const struct text *body, struct error *error)
{
    return file_write(path, record_seal(body), 0644, error);
}

static int check_frame(struct record *record, struct error *error)
{
    struct place place = {.path = record->path};

    if (!record->n_rows ||
        !parse_number(line_value(record->rows, "Version"), INT_MAX, &record->version))
        return fail_at(error, place, "the record is damaged: it has no version");
    if (!streq(record->rows[record->n_rows - 1].word, "End"))
        return fail_at(error, place, "the record is cut off");
    return 0;
}

static int parse_file(struct pool *pool, const struct file *file, struct record *ret,
                      struct error *error)
{
    struct lexer lexer;
    struct line line;

    *ret = (struct record){.pool = pool, .path = file->path};
    int r = lexer_start(pool, file, &lexer, error);
    while (r >= 0 && (r = lexer_next(&lexer, &line, error)) > 0) {
        struct line *row = PUSH(pool, ret->rows, ret->n_rows);
        if (!row)
            return fail_memory(error);
        *row = line;
        r = line_split(pool, row, error);
    }
    return r == -ENOMEM ? r : r < 0 ? -EINVAL : check_frame(ret, error);
}

int record_parse(struct pool *pool, const char *name, const char *text, struct record *ret,
                 struct error *error)
{
    struct file file = {.path = name, .data = text, .size = strlen(text)};
    return parse_file(pool, &file, ret, error);
}

int record_load(struct pool *pool, const char *path, struct record *ret, struct error *error)
{
    struct file file;
    int r = file_read_trusted(pool, path, &file, error);
    return r < 0 ? r : parse_file(pool, &file, ret, error);
}

static int read_string(struct pool *pool, const char *value, const char **ret)
{
    if (!strchr(value, '%')) {
        *ret = value;
        return 0;
    }

    char *to = pool_strdup(pool, value);
    if (!to)
        return -ENOMEM;
    for (*ret = to; *value; to++) {
        if (*value != '%') {
            *to = *value++;
            continue;
        }
        if (strspn(value + 1, HEX) < 2 || after_prefix(value, "%00"))
            return -EINVAL;
        *to = (char)strtol((char[]){value[1], value[2], 0}, NULL, 16);
        value += 3;
    }
    *to = '\0';
    return 0;
}

static int read_strings(struct pool *pool, const char *value, struct strv *list)
{
    int r = strv_split(pool, value, ",", list);
    for (size_t i = 0; r >= 0 && i < list->n; i++)
        r = read_string(pool, list->at[i], &list->at[i]);
    return r;
}

static int read_number(const struct field *field, const char *value, void *target)
{
    bool negative = *value == '-';
    int64_t number;

    if (!parse_number(value + negative, INT64_MAX, &number))
        return -EINVAL;
    number = negative ? -number : number;

    if (field->kind == FIELD_INT64)
        *(int64_t *)target = number;
    else if (field->kind == FIELD_INT && number >= INT_MIN && number <= INT_MAX)
        *(int *)target = (int)number;
    else if (field->kind == FIELD_UNSIGNED && number >= 0 && number <= UINT_MAX)
        *(unsigned *)target = (unsigned)number;
    else if (field->kind == FIELD_BOOL)
        *(bool *)target = number != 0;
    else
        return -EINVAL;
    return 0;
}

static int read_choice(const struct field *field, const char *value, unsigned *target)
{
    int choice = word_index(field->choices, value);
    if (choice < 0)
        return -EINVAL;
    *target = (unsigned)choice;
    return 0;
}

static int read_field(struct pool *pool, const struct field *field, const char *value, void *target)
{
    struct error ignored;

    switch (field->kind) {
    case FIELD_STRING:
        return read_string(pool, value, target);
    case FIELD_STRINGS:
        return read_strings(pool, value, target);
    case FIELD_IDSET:
        return idset_parse(value, target, &ignored);
    case FIELD_CHOICE:
        return read_choice(field, value, target);
    default:
        return read_number(field, value, target);
    }
}

static int read_row(struct pool *pool, const struct line *row, const struct row_type *type,
                    void *object, struct error *error)
{
    memset(object, 0, type->size);
    EACH (field, type->fields, type->n_fields) {
        const char *value = line_value(row, field->key);
        int r = value ? read_field(pool, field, value, (char *)object + field->offset) : 0;
        if (r == -ENOMEM)
            return fail_memory(error);
        if (r < 0)
            return fail_at(error, row->place, "the record is damaged at %s=", field->key);
    }
    return 0;
}

int record_get(const struct record *record, const struct row_type *type, void *object,
               struct error *error)
{
    if (type->version && record->version > type->version)
        return fail(error, EINVAL,
                    "%s: the record has version %" PRId64
                    ", from a newer pam_gres; upgrade the package",
                    record->path, record->version);
    EACH (row, record->rows, record->n_rows)
        if (streq(row->word, type->word))
            return read_row(record->pool, row, type, object, error);
    return fail(error, EINVAL, "%s: the record has no %s row", record->path, type->word);
}

int record_list(const struct record *record, const struct row_type *type, void *array_address,
                size_t *count, struct error *error)
{
    EACH (row, record->rows, record->n_rows) {
        if (!streq(row->word, type->word))
            continue;
        void *object = pool_push(record->pool, array_address, count, type->size);
        int r = object ? read_row(record->pool, row, type, object, error) : fail_memory(error);
        if (r < 0)
            return r;
    }
    return 0;
}

int row_load(struct pool *pool, const char *path, const struct row_type *type, void *object,
             struct error *error)
{
    struct record record;
    int r = record_load(pool, path, &record, error);
    return r < 0 ? r : record_get(&record, type, object, error);
}
