/* What someone meant by a word that is no command: a slip, or another queue's word. Pure. */
#pragma once

#include "pam_gres/base/text.h"

/* What to say of the word. `commands` are the names that there are. */
const char *suggest_command(struct pool *pool, const char *word, const struct strv *commands);
