#include "pam_gres/base/pool.h"

#include <stdio.h>
#include <stdlib.h>

struct pool_block {
    struct pool_block *next;
    max_align_t data[];
};

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    struct pool_block *block = NULL;
    size_t bytes;

    if (!__builtin_mul_overflow(count, size, &bytes) &&
        !__builtin_add_overflow(bytes, sizeof(*block), &bytes))
        block = calloc(1, bytes);
    if (!block) {
        if (pool->exhausted)
            pool->exhausted();
        return NULL;
    }
    block->next = pool->blocks;
    pool->blocks = block;
    return block->data;
}

char *pool_strndup(struct pool *pool, const char *text, size_t length)
{
    length = strnlen(text, length);
    char *copy = pool_alloc(pool, length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *pool_strdup(struct pool *pool, const char *text)
{
    return pool_strndup(pool, text, strlen(text));
}

char *pool_vprintf(struct pool *pool, const char *format, va_list args)
{
    va_list measured;

    va_copy(measured, args);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);

    char *text = length < 0 ? NULL : pool_alloc(pool, (size_t)length + 1, 1);
    if (text)
        (void)vsnprintf(text, (size_t)length + 1, format, args);
    return text;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = pool_vprintf(pool, format, args);
    va_end(args);
    return text;
}

void *pool_push(struct pool *pool, void *array_address, size_t *count, size_t size)
{
    char *array;

    memcpy(&array, array_address, sizeof(array));
    /* The capacity is implied: the array is full whenever the count is a power of two. */
    if ((*count & (*count - 1)) == 0) {
        char *grown = pool_alloc(pool, *count ? *count * 2 : 1, size);
        if (!grown)
            return NULL;
        if (*count)
            memcpy(grown, array, *count * size);
        array = grown;
        memcpy(array_address, &array, sizeof(array));
    }
    return memset(array + (*count)++ * size, 0, size);
}

void pool_free(struct pool *pool)
{
    while (pool->blocks) {
        struct pool_block *next = pool->blocks->next;
        free(pool->blocks);
        pool->blocks = next;
    }
}
