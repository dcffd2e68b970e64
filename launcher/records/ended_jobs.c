#include "launcher/records/ended_jobs.h"

#include "launcher/records/privacy.h"
#include "launcher/util/fatal_pool.h"

#define REMEMBERED_SECONDS 120

void job_note_ended(struct view *view, uid_t uid, const char *id)
{
    struct error ignored;

    /* An empty file, which even a full /run has room for. */
    (void)user_directory_make(view, uid);
    (void)file_write(store_user_path(&view->store, uid, "ended.", id), "", 0644, &ignored);
}

bool job_ended_since(struct view *view, uid_t uid, const char *id, int64_t time)
{
    struct stat status;

    /* File times lag the clock by up to a tick. */
    return stat(store_user_path(&view->store, uid, "ended.", id), &status) == 0 &&
           status.st_mtime + 1 >= time;
}

void jobs_forget_ended(struct view *view, uid_t uid)
{
    struct strv names = names_in(view->pool, "%s", store_user_path(&view->store, uid, "", ""));

    EACH_STRING (name, names) {
        const char *id = after_prefix(*name, "ended.");
        /* A note that is dated in the future was written before the clock was set back. */
        if (id && (!job_ended_since(view, uid, id, time(NULL) - REMEMBERED_SECONDS) ||
                   job_ended_since(view, uid, id, time(NULL) + REMEMBERED_SECONDS)))
            store_remove(&view->store, uid, *name, "");
    }
}
