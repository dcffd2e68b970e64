#include "launcher/records/mark_ending.h"

#include <fcntl.h>

#include "launcher/records/first_to_go.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"

/* For a full /run: overwriting needs no room, and the word "ending" fits over any other state. */
static int mark_in_place(struct view *view, const struct grant *grant)
{
    static const char key[] = " State=";
    const char *path = store_user_path(&view->store, grant->uid, "grant.", grant->id);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    struct file file;

    int r = file_read(view->pool, path, &file, &view->error);
    const char *found = r < 0 ? NULL : strstr(file.data, key);
    if (!found)
        return fail(&view->error, EINVAL, "%s: the record has no state", path);

    const char *state = found + strlen(key);
    const char *mark = pool_printf(view->pool, "%-*s", (int)strcspn(state, " \n"),
                                   grant_state_names[GRANT_ENDING]);
    if (pwrite(fd, mark, strlen(mark), state - file.data) < 0)
        return fail_errno(&view->error, "cannot write %s", path);
    /* Between its phases, a login sees changes by the directory's time: see store_stamp(). */
    (void)utimensat(AT_FDCWD, store_user_path(&view->store, grant->uid, "", ""), NULL, 0);
    return 0;
}

static int mark(struct view *view, struct grant *grant, struct ending why)
{
    grant->cause = why.cause;
    grant->reason = why.reason ? reason_with_shortage(view, grant, why.reason) : NULL;
    grant->state = GRANT_ENDING;
    return grant_save(view, grant) < 0 ? mark_in_place(view, grant) : 0;
}

/* A run that is giving way would else wait again. It keeps the error of grant_lock(). */
static int cancel_restart(struct view *view, struct grant *grant, struct ending why)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, grant->uid);
    struct grant now;

    if (lock < 0 || store_reload_grant(&view->store, grant, &now, &(struct error){0}) < 0 ||
        now.cause != END_GAVE_WAY)
        return -ESTALE;
    *grant = now;
    return mark(view, grant, why);
}

int grant_mark_ending(struct view *view, struct grant *grant, struct ending why)
{
    AUTO_FD int lock = grant_lock(view, grant);

    if (lock == -ESTALE && end_cancels_run(why.cause))
        return cancel_restart(view, grant, why);
    return lock < 0 ? lock : mark(view, grant, why);
}

int grant_mark_unless_extended(struct view *view, struct grant *grant, struct ending why)
{
    int64_t end = grant->end;
    AUTO_FD int lock = grant_lock(view, grant);

    if (lock >= 0 && grant->end != end)
        return fail(&view->error, EAGAIN, "lease %s has just been extended", grant->id);
    return lock < 0 ? lock : mark(view, grant, why);
}
