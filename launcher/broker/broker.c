#include "launcher/broker/broker.h"

#include <fcntl.h>

#include "launcher/broker/survey.h"

const char *broker_path(const struct broker *broker, const char *name)
{
    return pool_printf(broker->pool, "%s/%s", broker->store.directory, name);
}

void broker_refresh(struct broker *broker)
{
    struct inventory inventory = {0};
    struct stat status;
    struct node node;

    uint32_t stamp = stat(broker_path(broker, "node"), &status) < 0 ? 0 : file_stamp(&status);
    if ((stamp && stamp == broker->node_stamp) ||
        store_load_node(&broker->store, &node, &broker->error) < 0)
        return;
    if (node.surveyed &&
        inventory_load(broker->pool, broker->store.directory, &inventory, &broker->error) < 0)
        return;
    broker->node = node;
    broker->node_stamp = stamp;
    broker->inventory = inventory;
}

void broker_load(struct pool *pool, struct broker *ret)
{
    *ret = (struct broker){.pool = pool, .store = {pool, STATE_DIRECTORY}};
    if (policy_load(pool, POLICY_PATH, &ret->policy, &ret->error) < 0)
        ret->policy_problem = pool_strdup(pool, ret->error.text);
    broker_refresh(ret);
}

static int make_state_directories(struct broker *broker)
{
    int r = directory_make(broker->store.directory, &broker->error);

    if (r >= 0)
        r = path_check_trusted(broker->store.directory, &broker->error);
    if (r >= 0)
        r = directory_make(broker_path(broker, "users"), &broker->error);
    return r < 0 ? r : directory_make(broker_path(broker, "queue"), &broker->error);
}

bool broker_is_stale(const struct broker *broker)
{
    const struct node *node = &broker->node;

    return !node->name || !node->set_up ||
           (node->problem && monotonic_usec() >= node->retry_after) ||
           (!broker->policy_problem && node->policy_stamp != broker->policy.stamp);
}

int broker_open(struct pool *pool, struct broker *ret)
{
    broker_load(pool, ret);
    int r = make_state_directories(ret);
    if (r < 0)
        return r;

    r = broker_is_stale(ret) ? survey_node(ret, false) : 0;
    /* With no room for the record, this worker still knows the node. */
    return r == -ENOSPC ? 0 : r;
}

int broker_open_to_end(struct pool *pool, struct broker *ret)
{
    broker_load(pool, ret);
    if (!ret->node.name)
        return broker_open(pool, ret);
    if (!ret->policy_problem)
        ret->node.audit = ret->policy.everyone.of[SET_MODE].value == MODE_AUDIT;
    return 0;
}

void broker_close(struct broker *broker)
{
    broker->bus = sd_bus_close_unref(broker->bus);
}

int broker_lock(struct broker *broker, enum lock lock, uint32_t key)
{
    /* Each lock is one byte of a file that only root can open, so no user can hold one. */
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)key * 4 + lock, .l_len = 1};
    const char *path = broker_path(broker, "lock");
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0 || TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &range)) < 0)
        return fail_errno(&broker->error, "cannot lock %s", path);
    return take_fd(&fd);
}

bool broker_enforces(const struct broker *broker)
{
    return broker->node.set_up && !broker->node.audit;
}

/* Returns 1 or 0, or fails if a group that might say 1 cannot be looked up. */
static int skips_the_module(struct broker *broker, const struct account *account,
                            struct error *error)
{
    int result = uid_is_system(account->uid);

    EACH_STRING (group, broker->node.exempt_groups) {
        int r = result > 0 ? 0 : account_in_group(account, *group, error);
        result = r ? r : result;
    }
    return result;
}

int broker_settings(struct broker *broker, const struct account *account, const char *service,
                    const char *from, struct settings *ret)
{
    struct subject subject = subject_at(account, time(NULL) + broker->node.utc_offset);

    subject.service = service;
    subject.from = from;
    int r = broker->policy_problem ? fail(&broker->error, EINVAL, "%s", broker->policy_problem)
                                   : policy_resolve(&broker->policy, &subject, ret, &broker->error);
    if (r < 0)
        *ret = broker->policy.everyone;
    if (skips_the_module(broker, account, &(struct error){0}) <= 0)
        return r;
    ret->of[SET_EXEMPT] = (struct setting){.text = "yes", .value = 1};
    return 0;
}

int broker_settings_of_uid(struct broker *broker, uid_t uid, struct settings *ret)
{
    struct account account;
    int r = account_by_uid(broker->pool, uid, &account, &broker->error);

    *ret = broker->policy.everyone;
    if (r >= 0)
        r = broker_settings(broker, &account, NULL, NULL, ret);
    if (r >= 0 && !ret->of[SET_EXEMPT].value)
        r = skips_the_module(broker, &account, &broker->error);
    return r;
}

struct source_context broker_source(struct broker *broker, int64_t patience_usec)
{
    const struct settings *settings = &broker->policy.everyone;

    return (struct source_context){
        .pool = broker->pool,
        .inventory = &broker->inventory,
        .tools = {.path = setting_text(settings, SET_SCHEDULER_PATH),
                  .slurm_conf = or_else(setting_text(settings, SET_SLURM_CONF),
                                        broker->inventory.slurm_conf_path),
                  .deadline = monotonic_usec() + patience_usec},
    };
}

void broker_wake(struct broker *broker)
{
    /* gresd watches for this file being closed after writing. */
    int fd = open(broker_path(broker, "wake"), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    close_fd(&fd);
}
