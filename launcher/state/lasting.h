/* The records under /var/lib/gres. Each change is on the disk by the time that its call returns. */
#pragma once

#include "launcher/state/view.h"

const char *lasting_path(const struct view *view, const char *format, ...) PRINTF(2);

/* Makes the directories that are missing, with `mode` for those below /var/lib/gres. */
int lasting_save(struct view *view, const char *path, const struct text *body, mode_t mode);
/* A record that is not there is no failure. */
int lasting_remove(struct view *view, const char *path);

/* As the journal spells it. */
const char *boot_id(struct pool *pool);
