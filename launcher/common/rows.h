/* Ways to write a record that the module does not need. */
#pragma once

#include "pam_gres/base/record.h"

void rows_write(struct text *body, const struct row_type *type, const void *array, size_t count);
/* Saves a record of a single row. */
int row_save(struct pool *pool, const char *path, const struct row_type *type, const void *object,
             struct error *error);
