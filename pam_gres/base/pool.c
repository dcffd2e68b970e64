#include "pam_gres/base/pool.h"

#include <stdio.h>
#include <stdlib.h>

/*
 * Small allocations share a block of this size. The builds for sanitizers and for injected faults
 * set it to 0, so that each allocation has its own.
 */
#ifndef POOL_SHARED_BLOCK
#define POOL_SHARED_BLOCK 4096
#endif

struct pool_block {
    struct pool_block *next;
    max_align_t data[];
};

static char *add_block(struct pool *pool, size_t bytes)
{
    struct pool_block *block = calloc(1, sizeof(*block) + bytes);

    if (!block)
        return NULL;
    block->next = pool->blocks;
    pool->blocks = block;
    return (char *)block->data;
}

static char *take(struct pool *pool, size_t bytes)
{
    const size_t unit = _Alignof(max_align_t);

    if (!bytes || bytes > POOL_SHARED_BLOCK / 4)
        return add_block(pool, bytes);
    bytes = (bytes + unit - 1) / unit * unit;
    if (bytes > pool->room) {
        pool->shared = add_block(pool, POOL_SHARED_BLOCK);
        pool->room = pool->shared ? POOL_SHARED_BLOCK : 0;
    }
    if (!pool->shared)
        return NULL;
    pool->room -= bytes;
    return pool->shared + pool->room;
}

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    ptrdiff_t bytes;
    void *memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : take(pool, (size_t)bytes);

    if (!memory && pool->exhausted)
        pool->exhausted();
    return memory;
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
    char usual[256]; /* so that most texts are formatted only once */
    va_list first;

    va_copy(first, args);
    int length = vsnprintf(usual, sizeof(usual), format, first);
    va_end(first);

    char *text = length < 0 ? NULL : pool_alloc(pool, (size_t)length + 1, 1);
    if (text && (size_t)length < sizeof(usual))
        memcpy(text, usual, (size_t)length);
    else if (text)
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
    pool->room = 0;
}
