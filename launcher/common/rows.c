#include "launcher/common/rows.h"

void rows_write(struct text *body, const struct row_type *type, const void *array, size_t count)
{
    for (size_t i = 0; i < count; i++)
        row_write(body, type, (const char *)array + i * type->size);
}

int row_save(struct pool *pool, const char *path, const struct row_type *type, const void *object,
             struct error *error)
{
    struct text body = {.pool = pool};

    row_write(&body, type, object);
    return record_save(path, &body, error);
}
