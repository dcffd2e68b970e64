/* Small helpers that every file uses: scope-bound clean-up, string tests and clocks. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF(format_at) __attribute__((__format__(printf, format_at, (format_at) + 1)))
#define AUTO_FD CLEANUP(close_fd)

/* Walks an array that has `count` elements, with `item` pointing at each. */
#define EACH(item, array, count) \
    for (__typeof__((array)[0]) *item = (array); item && item < (array) + (count); item++)

#define USEC_PER_SEC INT64_C(1000000)

static inline void close_fd(const int *fd)
{
    if (*fd >= 0) {
        int saved = errno;
        (void)close(*fd);
        errno = saved;
    }
}

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Both comparisons take NULL, which equals only NULL. */
static inline bool streq(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool strcaseeq(const char *a, const char *b)
{
    return a && b ? strcasecmp(a, b) == 0 : a == b;
}

/* Returns what follows the prefix, or NULL if the text does not start with it. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && streq(text + length - tail, suffix);
}

static inline const char *or_else(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

static inline int64_t min_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Of two limits, where 0 is none. */
static inline int64_t lower_limit(int64_t a, int64_t b)
{
    return a && b ? min_of(a, b) : a + b;
}

static inline int64_t monotonic_usec(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * USEC_PER_SEC + now.tv_nsec / 1000;
}

/* The date less the monotonic clock, in microseconds. It moves only when the date is set. */
static inline int64_t clock_epoch(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * USEC_PER_SEC + now.tv_nsec / 1000 - monotonic_usec();
}
