#include "launcher/broker/burial.h"

#include "launcher/util/memory.h"

#define BURIAL_SECONDS 120

void job_bury(struct broker *broker, uid_t uid, const char *id)
{
    struct error ignored;

    /* An empty file, which even a full /run has room for. */
    (void)directory_make(store_user_path(&broker->store, uid, "", ""), &ignored);
    (void)file_write(store_user_path(&broker->store, uid, "ended.", id), "", 0644, &ignored);
}

bool job_buried_since(struct broker *broker, uid_t uid, const char *id, int64_t time)
{
    struct stat status;

    /* File times lag the clock by up to a tick. */
    return stat(store_user_path(&broker->store, uid, "ended.", id), &status) == 0 &&
           status.st_mtime + 1 >= time;
}

void jobs_forget_buried(struct broker *broker, uid_t uid)
{
    struct strv names = names_in(broker->pool, "%s", store_user_path(&broker->store, uid, "", ""));

    EACH_STRING (name, names) {
        const char *id = after_prefix(*name, "ended.");
        if (id && !job_buried_since(broker, uid, id, time(NULL) - BURIAL_SECONDS))
            store_remove(&broker->store, uid, *name, "");
    }
}
