/* A pool owns every allocation of one login, command or request, and frees them together. */
#pragma once

#include <stdarg.h>

#include "pam_gres/base/common.h"

struct pool {
    struct pool_block *blocks;
    char *shared; /* the block that small allocations come from; its first `room` bytes are free */
    size_t room;
    /* If set, runs when memory is out and does not return. The module leaves it unset. */
    void (*exhausted)(void);
};

#define AUTO_POOL CLEANUP(pool_free)

/* All of these return NULL when memory is out. New memory is zeroed. */
void *pool_alloc(struct pool *pool, size_t count, size_t size);
char *pool_strndup(struct pool *pool, const char *text, size_t length);
char *pool_strdup(struct pool *pool, const char *text);
char *pool_printf(struct pool *pool, const char *format, ...) PRINTF(2);
char *pool_vprintf(struct pool *pool, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));
void pool_free(struct pool *pool);

/* Appends a zeroed element to an array that only PUSH has grown, and returns it. */
#define PUSH(pool, array, count) \
    ((__typeof__(array))pool_push((pool), (void *)&(array), &(count), sizeof((array)[0])))
void *pool_push(struct pool *pool, void *array_address, size_t *count, size_t size);
