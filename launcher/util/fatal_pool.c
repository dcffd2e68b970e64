#include "launcher/util/fatal_pool.h"

#include <stdio.h>

#include "pam_gres/base/file.h"

void die_out_of_memory(void)
{
    (void)fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    _exit(125);
}

struct strv split(struct pool *pool, const char *text, const char *separators)
{
    struct strv pieces = {0};

    if (text)
        strv_split(pool, text, separators, &pieces);
    return pieces;
}

struct strv names_in(struct pool *pool, const char *path_format, ...)
{
    struct strv names = {0};
    struct error ignored;
    va_list args;

    va_start(args, path_format);
    (void)directory_list(pool, pool_vprintf(pool, path_format, args), &names, &ignored);
    va_end(args);
    return names;
}

char *printable_copy(struct pool *pool, const char *text)
{
    char *copy = pool_strdup(pool, text);

    make_printable(copy);
    return copy;
}
