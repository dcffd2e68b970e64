/*
 * Functions return a negative errno and describe the failure here. The caller decides where
 * the description goes: a terminal, the journal or a bus reply.
 */
#pragma once

#include "pam_gres/base/common.h"

struct error {
    char text[480]; /* fits one PAM message; never holds a control character */
};

void error_set(struct error *error, const char *format, ...) PRINTF(2);

/* Puts "context: " before the description. */
void error_wrap(struct error *error, const char *format, ...) PRINTF(2);

/* Appends ": " and the meaning of the errno, which may have either sign. */
void error_append_errno(struct error *error, int code);

/* errno as a return value, negative even if the call that failed left it unset. */
static inline int negative_errno(void)
{
    int code = -errno;
    return code < 0 ? code : -EIO;
}

/* Whether a failure shows that a file, a process or a cgroup is gone. Any other shows nothing. */
static inline bool is_absent(int result)
{
    return result == -ENOENT || result == -ESRCH || result == -ENODEV;
}

/* Each of these describes a failure and yields the value to return. */
#define fail(error, code, ...) (error_set((error), __VA_ARGS__), -(code))
#define fail_within(error, result, ...) (error_wrap((error), __VA_ARGS__), (result))
#define fail_memory(error) fail((error), ENOMEM, "out of memory")
#define fail_errno(error, ...) fail_result((error), negative_errno(), __VA_ARGS__)
#define fail_result(error, result, ...) \
    ({ \
        int result_ = (result); \
        error_set((error), __VA_ARGS__); \
        error_append_errno((error), result_); \
        result_; \
    })
