#include "launcher/records/lease_commands.h"

#include "launcher/records/grant_records.h"
#include "launcher/state/history.h"

static const char *path_of(const struct view *view, const struct grant *lease)
{
    return state_path(view, pool_printf(view->pool, "commands/%u.%s", lease->uid, lease->id));
}

void lease_keep_command(struct view *view, const struct grant *lease, const char *command)
{
    struct grant current = *lease;

    if (!command || lease->kind != GRANT_RUN)
        return;
    /* Else the lease could end first, and nothing would remove the file. */
    AUTO_FD int lock = grant_lock(view, &current);
    (void)mkdir(state_path(view, "commands"), 0700);
    if (lock >= 0)
        (void)file_write(path_of(view, lease), shortened(view->pool, command, LISTED_LIMIT), 0600,
                         &(struct error){0});
}

const char *lease_command(const struct view *view, const struct grant *lease)
{
    struct file file;

    return lease->kind == GRANT_RUN &&
                   file_read(view->pool, path_of(view, lease), &file, &(struct error){0}) >= 0
               ? file.data
               : NULL;
}

void lease_forget_command(const struct view *view, const struct grant *lease)
{
    if (lease->kind == GRANT_RUN)
        (void)unlink(path_of(view, lease));
}
