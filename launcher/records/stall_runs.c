#include "launcher/records/stall_runs.h"

#include <stdlib.h>

#include "launcher/records/log.h"
#include "launcher/records/privacy.h"

#define FRESH_SECONDS 300

void stall_put(struct view *view, struct stall stall, const char *reason)
{
    const char *path = stall_path(&view->store, &stall);
    bool is_public = stall.uid == STALL_OF_EVERYONE;
    struct text body = {.pool = view->pool};
    struct error error;

    if (access(path, F_OK) == 0 && streq(stall_reason(&view->store, &stall), reason))
        return;
    row_write(&body, &stall_row, &(struct stall_note){reason});
    if (directory_make(state_path(view, "stalls"), &error) < 0 ||
        file_write(path, record_seal(&body), is_public ? 0644 : 0600, &error) < 0)
        log_problem("%s", error.text);
    else if (!is_public)
        (void)path_let_read(path, stall.uid);
}

void stall_lift(struct view *view, struct stall stall)
{
    if (unlink(stall_path(&view->store, &stall)) == 0)
        gresd_wake(&view->store);
}

bool stalls_are_fresh(const struct view *view)
{
    struct stat status;

    return stat(state_path(view, "stalls"), &status) == 0 &&
           llabs(time(NULL) - status.st_mtime) < FRESH_SECONDS && stalls_list(&view->store).n;
}
