#include "launcher/cli/request.h"

#include <signal.h>

#include "launcher/allocate/ledger.h"
#include "launcher/cli/time_limit.h"
#include "launcher/util/containers.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/moment.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/grant/want.h"

enum {
    OPTION_GRES = OPTION_FIRST,
    OPTION_INDEX,
    OPTION_MEM,
    OPTION_GPU_MEM,
    OPTION_MIN_GPU_MEM,
    OPTION_FLAGS,
    OPTION_NOTE,
    OPTION_SIGNAL,
    OPTION_FENCE,
    OPTION_FILE,
    OPTION_AFTER,
    OPTION_AFTER_ANY,
    OPTION_NOTIFY,
    OPTION_YIELD,
    OPTION_BEGIN
};

/* clang-format off */
#define REQUEST_OPTIONS \
    {"gres", required_argument, NULL, OPTION_GRES}, \
    {"gpus", required_argument, NULL, 'G'}, \
    {"index", required_argument, NULL, OPTION_INDEX}, \
    {"cpus", required_argument, NULL, 'c'}, \
    {"mem", required_argument, NULL, OPTION_MEM}, \
    {"gpu-mem", required_argument, NULL, OPTION_GPU_MEM}, \
    {"min-gpu-mem", required_argument, NULL, OPTION_MIN_GPU_MEM}, \
    {"time", required_argument, NULL, 't'}, \
    {"gres-flags", required_argument, NULL, OPTION_FLAGS}, \
    {"note", required_argument, NULL, OPTION_NOTE}
#define IMMEDIATE {"immediate", optional_argument, NULL, 'I'}
#define SIGNAL {"signal", required_argument, NULL, OPTION_SIGNAL}

const struct option run_options[] = {REQUEST_OPTIONS, IMMEDIATE, SIGNAL, {"job", required_argument, NULL, 'j'},
    {"fence", no_argument, NULL, OPTION_FENCE}, {0}};
const struct option submit_options[] = {REQUEST_OPTIONS, SIGNAL, {"output", required_argument, NULL, 'o'},
    {"array", required_argument, NULL, 'a'}, {"file", required_argument, NULL, OPTION_FILE},
    {"after", required_argument, NULL, OPTION_AFTER}, {"after-any", required_argument, NULL, OPTION_AFTER_ANY},
    {"notify", required_argument, NULL, OPTION_NOTIFY}, {"job", required_argument, NULL, 'j'},
    {"yield", no_argument, NULL, OPTION_YIELD}, {0}};
const struct option reserve_options[] = {REQUEST_OPTIONS, IMMEDIATE, {"begin", required_argument, NULL, OPTION_BEGIN},
    {"user", required_argument, NULL, 'u'}, {0}};
/* clang-format on */

const char *job_argument(struct cli *cli, const char *word)
{
    struct strv ids = ids_present(cli, id_argument(cli, word), /* with_waiting = */ false);

    return strv_join(cli->pool, &ids, ",");
}

/* As in Slurm, a bare number after the @ is seconds, and without one it is 60. */
static int parse_signal(struct cli *cli, const char *text, struct request *request)
{
    const char *name = pool_strndup(cli->pool, text, strcspn(text, "@")), *lead = strchr(text, '@');
    int64_t number = 0;

    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int each = 1; each < SIGRTMIN; each++)
        if (strcaseeq(signal_name(each), name) ||
            (parse_number(name, SIGSYS, &number) && number == each))
            request->signal = each;
    if (!request->signal)
        return fail(&cli->error, EINVAL, "'%.60s' is not like USR1@5m", text);
    request->signal_lead = 60;
    if (!lead || parse_number(lead + 1, INT32_MAX, &request->signal_lead))
        return 0;
    return parse_duration(lead + 1, &request->signal_lead, &cli->error);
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

/* A bare 8 is 8M, as with --mem, and is rarely meant. */
static int parse_gpu_memory(const char *text, int64_t *ret, struct error *error)
{
    int r = parse_size(text, ret, error);

    if (r >= 0 && *ret < LEAST_GPU_SHARE)
        return fail(error, ERANGE, "'%.60s' is under 64M; give a unit, as in 8G", text);
    return r;
}

static int parse_binding(const char *text, enum binding *ret, struct error *error)
{
    *ret = strcaseeq(text, "enforce-binding") ? BINDING_ENFORCE : BINDING_DISABLE;
    if (*ret == BINDING_ENFORCE || strcaseeq(text, "disable-binding"))
        return 0;
    return fail(error, EINVAL, "'%.60s' is not enforce-binding or disable-binding", text);
}

static int take_text(const char **ret, struct error *error)
{
    *ret = optarg;
    return *optarg ? 0 : fail(error, EINVAL, "the value is empty");
}

/* For an option whose earlier value would be work that is lost. */
static int take_only_text(const char **ret, struct error *error)
{
    return *ret ? fail(error, EINVAL, "it is given twice") : take_text(ret, error);
}

static int add_ids(struct cli *cli, const char **list)
{
    const char *ids = id_argument(cli, optarg);

    *list = ids_fitted(cli, *list ? pool_printf(cli->pool, "%s,%s", *list, ids) : ids);
    return 0;
}

static int take_option(struct cli *cli, int option, struct order *order, struct wants *wants)
{
    struct request *request = &order->call.request;
    struct error *error = &cli->error;
    int64_t number = 0;
    int r;

    switch (option) {
    case 'j':
        order->call.id = job_argument(cli, optarg);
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
    case OPTION_GPU_MEM:
        return parse_gpu_memory(optarg, &request->gpu_share, error);
    case OPTION_MIN_GPU_MEM:
        return parse_gpu_memory(optarg, &request->least_gpu_memory, error);
    case 't':
        return time_limit_parse(cli->pool, optarg, &request->time, error);
    case 'I':
        order->call.immediate = !optarg || streq(optarg, "0");
        return order->call.immediate ? 0
                                     : parse_positive(optarg, INT32_MAX, &order->patience, error);
    case OPTION_SIGNAL:
        return parse_signal(cli, optarg, request);
    case OPTION_YIELD:
        request->yields = true;
        return 0;
    case OPTION_BEGIN:
        r = moment_parse(optarg, time(NULL), FUTURE, &order->call.begin, error);
        order->call.begin = max_of(order->call.begin, 1);
        return r;
    case 'u':
        return take_text(&order->call.user, error);
    case OPTION_FENCE:
        order->only_fence = true;
        return 0;
    case 'o':
        return take_text(&order->output, error);
    case 'a':
        return take_only_text(&order->array, error);
    case OPTION_FILE:
        return take_only_text(&order->file, error);
    case OPTION_NOTIFY:
        return take_only_text(&order->notify, error);
    case OPTION_AFTER:
        return add_ids(cli, &order->after);
    case OPTION_AFTER_ANY:
        return add_ids(cli, &order->after_any);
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
        const struct option *known = cli->command->options;
        while (known->name && known->val != option)
            known++;
        if (take_option(cli, option, &order, &wants) < 0)
            cli_usage(cli, "--%s: %s", known->name, cli->error.text);
    }
    struct request *request = &order.call.request;
    bool has_gpu = !idset_empty(&request->indexes);
    EACH (want, wants.at, wants.n)
        has_gpu |= strcaseeq(want->name, "gpu") || gres_name_is_shared(want->name);
    if (!has_gpu && (request->gpu_share || request->least_gpu_memory))
        *PUSH(cli->pool, wants.at, wants.n) = (struct want){.name = "gpu", .count = 1};
    if (wants.n)
        request->gres = wants_format(cli->pool, &wants);
    return order;
}

int order_check_command(struct cli *cli, char *const *command)
{
    const char *program = command_detaches_container(command);

    if (!program)
        return 0;
    return fail(&cli->error, EINVAL,
                "with -d, %.60s exits at once, and the lease could end with it and take the "
                "container along; leave out -d, or take the GPUs with gres reserve and start the "
                "container without gres",
                program);
}
