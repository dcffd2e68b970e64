#include "launcher/cli/defaults.h"

#include <stdlib.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/grant/environment.h"

static const char *name_of(struct pool *pool, const char *entry)
{
    return pool_strndup(pool, entry, strcspn(entry, "="));
}

/* JAX fails if both of its names for the fraction are set. */
static bool has_rival(const char *name)
{
    return streq(name, "XLA_PYTHON_CLIENT_MEM_FRACTION") && getenv("XLA_CLIENT_MEM_FRACTION");
}

struct strv variables_with_defaults(struct pool *pool, const struct strv *variables)
{
    struct strv all = {0}, stale = {0}, wanted = {0}, taken = {0};
    struct strv earlier = split(pool, getenv(DEFAULTS_VARIABLE), " ");
    bool is_renewed = false;

    EACH_STRING (entry, *variables) {
        bool is_list = streq(name_of(pool, *entry), DEFAULTS_VARIABLE);
        is_renewed |= is_list;
        if (is_list)
            wanted = split(pool, after_prefix(*entry, DEFAULTS_VARIABLE "="), " ");
        else
            strv_add(pool, &all, *entry);
    }
    if (!is_renewed)
        return all;
    /* The names reach a shell's eval, so only those that could be ours count. */
    EACH_STRING (entry, earlier) {
        const char *name = name_of(pool, *entry), *value = getenv(name);
        if (value && streq(*entry, pool_printf(pool, "%s=%s", name, value)) &&
            !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")])
            strv_add(pool, &stale, name);
    }
    EACH_STRING (name, stale)
        strv_add(pool, &all, *name);
    EACH_STRING (entry, wanted) {
        const char *name = name_of(pool, *entry);
        if ((getenv(name) && !strv_has(&stale, name)) || has_rival(name))
            continue;
        strv_add(pool, &all, *entry);
        strv_add(pool, &taken, *entry);
    }
    strv_add(pool, &all,
             taken.n ? pool_printf(pool, DEFAULTS_VARIABLE "=%s", strv_join(pool, &taken, " "))
                     : DEFAULTS_VARIABLE);
    return all;
}
