#include "pam_gres/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "pam_gres/base/text.h"

void error_set(struct error *error, const char *format, ...)
{
    struct error fresh; /* an argument may point into the old description */
    va_list args;

    va_start(args, format);
    format_printable(fresh.text, sizeof(fresh.text), format, args);
    va_end(args);
    *error = fresh;
}

void error_wrap(struct error *error, const char *format, ...)
{
    struct error context;
    va_list args;

    va_start(args, format);
    (void)vsnprintf(context.text, sizeof(context.text), format, args);
    va_end(args);
    error_set(error, "%s: %s", context.text, error->text);
}

void error_append_errno(struct error *error, int code)
{
    error_set(error, "%s: %s", error->text, strerror(abs(code)));
}
