#include "launcher/state/own_runs.h"

#include <stdlib.h>

#include "launcher/common/rows.h"

static const struct field command_fields[] = {
    FIELD("First", struct own_command, first),
    FIELD("Last", struct own_command, last),
    FIELD("Text", struct own_command, text),
};

static const struct field array_fields[] = {
    FIELD("Name", struct array_ends, name),
    FIELD("Succeeded", struct array_ends, ids[0]),
    FIELD("Failed", struct array_ends, ids[RUN_FAILED - RUN_SUCCEEDED]),
    FIELD("Cancelled", struct array_ends, ids[RUN_CANCELLED - RUN_SUCCEEDED]),
};

static const struct row_type command_row = ROW_TYPE("Command", struct own_command, command_fields);
static const struct row_type array_row = ROW_TYPE("Array", struct array_ends, array_fields);

size_t own_runs_add_command(struct pool *pool, struct own_runs *runs, int64_t number,
                            const char *text)
{
    struct own_command *before = runs->n_commands ? &runs->commands[runs->n_commands - 1] : NULL;

    if (!text)
        return 0;
    if (before && before->last + 1 == number && streq(before->text, text)) {
        before->last = number;
        return 0;
    }
    *PUSH(pool, runs->commands, runs->n_commands) =
        (struct own_command){number, number, pool_strdup(pool, text)};
    return strlen(text);
}

/* Those that overlap are equal. */
static int compare_commands(const void *left, const void *right)
{
    const struct own_command *a = left, *b = right;

    return a->last < b->first ? -1 : a->first > b->last;
}

void own_runs_sort(struct own_runs *runs)
{
    if (runs->n_commands)
        qsort(runs->commands, runs->n_commands, sizeof(*runs->commands), compare_commands);
}

const char *own_runs_command(const struct own_runs *runs, const char *id)
{
    struct own_command key = {.first = lease_number(id), .last = lease_number(id)};
    const struct own_command *found =
        runs->n_commands
            ? bsearch(&key, runs->commands, runs->n_commands, sizeof(key), compare_commands)
            : NULL;

    return found ? found->text : NULL;
}

const struct array_ends *own_runs_array(const struct own_runs *runs, const char *name)
{
    EACH (array, runs->arrays, runs->n_arrays)
        if (streq(array->name, name))
            return array;
    return NULL;
}

void own_runs_write(struct text *body, const struct own_runs *runs)
{
    rows_write(body, &command_row, runs->commands, runs->n_commands);
    rows_write(body, &array_row, runs->arrays, runs->n_arrays);
}

int own_runs_read(const struct record *record, struct own_runs *ret, struct error *error)
{
    *ret = (struct own_runs){0};
    int r = record_list(record, &command_row, &ret->commands, &ret->n_commands, error);
    return r < 0 ? r : record_list(record, &array_row, &ret->arrays, &ret->n_arrays, error);
}
