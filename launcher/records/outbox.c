#include "launcher/records/outbox.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "launcher/records/lease_commands.h"
#include "launcher/records/log.h"
#include "launcher/util/fatal_pool.h"

#define RUN_RESERVE (UINT64_C(64) << 20)

static const struct field ended_fields[] = {
    FIELD("At", struct ended, at),
    FIELD("Command", struct ended, command),
};
static const struct row_type ended_row = ROW_TYPE("Ended", struct ended, ended_fields);

bool run_directory_is_short(const struct view *view)
{
    struct statvfs room;

    return statvfs(view->store.directory, &room) == 0 && room.f_bavail < room.f_blocks / 16 &&
           room.f_bavail * room.f_frsize < RUN_RESERVE;
}

static int save_end(struct view *view, const struct grant *grant, int64_t at)
{
    const char *directory = state_path(view, "outbox");
    const char *path =
        pool_printf(view->pool, "%s/%" PRId64 ".%s", directory, grant->recorded, grant->id);
    struct text body = {.pool = view->pool};

    /* While the database is down, ends must not fill /run. Only a run has more at stake than a line
     * of history. */
    if (!KIND(grant)->supervised && run_directory_is_short(view))
        return fail(&view->error, ENOSPC, "%s is nearly full", view->store.directory);
    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return fail_errno(&view->error, "cannot create %s", directory);
    grant_write(&body, grant);
    row_write(&body, &ended_row, &(struct ended){.at = at, .command = lease_command(view, grant)});
    return access(path, F_OK) == 0 ? 0 : file_write(path, record_seal(&body), 0600, &view->error);
}

int outbox_put(struct view *view, const struct grant *grant, int64_t at)
{
    int r = save_end(view, grant, at);

    lease_forget_command(view, grant);
    return r;
}

int outbox_load(struct view *view, struct outbox *ret)
{
    const char *directory = state_path(view, "outbox");
    struct strv names = {0};
    struct record record;

    *ret = (struct outbox){0};
    int listed = directory_list(view->pool, directory, &names, &view->error);
    EACH_STRING (name, names) {
        const char *path = pool_printf(view->pool, "%s/%s", directory, *name);
        struct ended ended;
        int r = record_load(view->pool, path, &record, &view->error);
        if (r >= 0)
            r = record_get(&record, &ended_row, &ended, &view->error);
        if (r >= 0)
            r = grant_read(&record, &ended.grant, &view->error);
        ended.path = path;
        if (r >= 0)
            *PUSH(view->pool, ret->at, ret->n) = ended;
        else if (r == -EINVAL && unlink(path) == 0)
            log_problem("the history lacks an end: %s", view->error.text);
        else if (r != -ENOENT && r != -EINVAL)
            return r;
    }
    return listed == -ENOENT ? 0 : listed;
}

bool outbox_is_empty(const struct view *view)
{
    return !names_in(view->pool, "%s", state_path(view, "outbox")).n;
}

bool outbox_has(const struct outbox *outbox, const struct grant *grant)
{
    EACH (ended, outbox->at, outbox->n)
        if (ended->grant.recorded == grant->recorded && streq(ended->grant.id, grant->id))
            return true;
    return false;
}

void outbox_remove(const struct outbox *outbox)
{
    EACH (ended, outbox->at, outbox->n)
        (void)unlink(ended->path);
}
