#include "launcher/cli/request.h"

#include "pam_gres/base/quantity.h"
#include "pam_gres/grant/want.h"

enum { OPTION_GRES = OPTION_FIRST, OPTION_INDEX, OPTION_MEM, OPTION_FLAGS, OPTION_NOTE };

const struct option request_options[] = {
    {"job", required_argument, NULL, 'j'},
    {"gres", required_argument, NULL, OPTION_GRES},
    {"gpus", required_argument, NULL, 'G'},
    {"index", required_argument, NULL, OPTION_INDEX},
    {"cpus", required_argument, NULL, 'c'},
    {"mem", required_argument, NULL, OPTION_MEM},
    {"time", required_argument, NULL, 't'},
    {"immediate", optional_argument, NULL, 'I'},
    {"gres-flags", required_argument, NULL, OPTION_FLAGS},
    {"note", required_argument, NULL, OPTION_NOTE},
    {0},
};

const char *id_argument(struct cli *cli, const char *word)
{
    int64_t number;

    if (word && !grant_id_valid(word))
        cli_usage(cli, "'%.60s' is not the id of a job or lease", word);
    if (word && parse_number(after_prefix(word, "l"), INT64_MAX, &number))
        return pool_printf(cli->pool, "L%s", word + 1);
    return word;
}

static int add_gpus(struct cli *cli, const char *text, struct wants *wants)
{
    const char *colon = strrchr(text, ':');
    int64_t count;

    if (strchr(text, ',') || !parse_number(colon ? colon + 1 : text, INT32_MAX, &count))
        return fail(&cli->error, EINVAL, "'%.60s' is not like 2 or a100:2", text);
    return wants_parse(cli->pool, pool_printf(cli->pool, "gpu:%s", text), wants, &cli->error);
}

static int parse_positive(const char *text, int64_t limit, int64_t *ret, struct error *error)
{
    if (parse_number(text, limit, ret) && *ret)
        return 0;
    return fail(error, EINVAL, "'%.60s' is not a number from 1 to %ld", text, (long)limit);
}

static int parse_binding(const char *text, enum binding *ret, struct error *error)
{
    *ret = strcaseeq(text, "enforce-binding") ? BINDING_ENFORCE : BINDING_DISABLE;
    if (*ret == BINDING_ENFORCE || strcaseeq(text, "disable-binding"))
        return 0;
    return fail(error, EINVAL, "'%.60s' is not enforce-binding or disable-binding", text);
}

static int take_option(struct cli *cli, int option, struct order *order, struct wants *wants)
{
    struct request *request = &order->call.request;
    struct error *error = &cli->error;
    int64_t number = 0;
    int r;

    switch (option) {
    case 'j':
        order->call.id = id_argument(cli, optarg);
        return 0;
    case OPTION_GRES:
        return wants_parse(cli->pool, optarg, wants, error);
    case 'G':
        return add_gpus(cli, optarg, wants);
    case OPTION_INDEX:
        return *optarg ? idset_parse(optarg, &request->indexes, error)
                       : fail(error, EINVAL, "the list is empty");
    case 'c':
        r = parse_positive(optarg, IDSET_SIZE, &number, error);
        request->cpus = (int)number;
        return r;
    case OPTION_MEM:
        return parse_size(optarg, &request->memory, error);
    case 't':
        return parse_duration(optarg, &request->time, error);
    case 'I':
        order->call.immediate = !optarg || streq(optarg, "0");
        return order->call.immediate ? 0
                                     : parse_positive(optarg, INT32_MAX, &order->patience, error);
    case OPTION_FLAGS:
        return parse_binding(optarg, &request->binding, error);
    default:
        request->note = *optarg ? optarg : NULL;
        return strlen(optarg) <= NOTE_LIMIT
                   ? 0
                   : fail(error, EMSGSIZE, "it is over the limit of %d bytes", NOTE_LIMIT);
    }
}

struct order order_parse(struct cli *cli)
{
    struct order order = {0};
    struct wants wants = {0};

    for (int option; (option = cli_option(cli)) >= 0;) {
        const struct option *known = request_options;
        while (known->name && known->val != option)
            known++;
        if (take_option(cli, option, &order, &wants) < 0)
            cli_usage(cli, "--%s: %s", known->name, cli->error.text);
    }
    if (wants.n)
        order.call.request.gres = wants_format(cli->pool, &wants);
    return order;
}
