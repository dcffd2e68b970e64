#include "pam_gres/base/quantity.h"
#include "pam_gres/module/login.h"

#define LONGEST_TIMEOUT 120

static int parse_option(struct pool *pool, const char *option, struct options *options,
                        struct error *error)
{
    const char *value;
    int64_t seconds;

    if (streq(option, "quiet"))
        options->quiet = true;
    else if ((value = after_prefix(option, "policy=")) && *value == '/')
        options->policy = value;
    else if ((value = after_prefix(option, "state=")) && *value == '/')
        options->state = value;
    else if ((value = after_prefix(option, "services=")))
        return strv_split(pool, value, ",", &options->services) < 0 ? fail_memory(error) : 0;
    else if (parse_number(after_prefix(option, "timeout="), LONGEST_TIMEOUT, &seconds) && seconds)
        options->timeout_usec = seconds * USEC_PER_SEC;
    else
        return fail(error, EINVAL,
                    "the module option '%.60s' is unknown or has a bad value; see pam_gres(8)",
                    option);
    return 0;
}

int options_parse(struct pool *pool, int argc, const char **argv, struct options *ret,
                  struct error *error)
{
    int result = 0;

    *ret = (struct options){.policy = POLICY_PATH, .state = STATE_DIRECTORY};
    for (int i = 0; i < argc; i++) {
        int r = parse_option(pool, argv[i], ret, result < 0 ? &(struct error){0} : error);
        result = result < 0 ? result : r;
    }
    return result;
}
