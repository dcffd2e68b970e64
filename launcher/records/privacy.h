/* Who can read a user's records: everyone, or under Slurm's PrivateData=jobs only that user. */
#pragma once

#include "launcher/state/view.h"

/* Call before a write. Creates the user's directory if need be, and sets who may read it. */
int user_directory_make(struct view *view, uid_t uid);

/* Sets who may read each existing user's directory, and who may list those directories. */
void records_follow_privacy(struct view *view);

/* Lets only root and this user read a file or directory. False where there are no ACLs. */
bool path_let_read(const char *path, uid_t uid);
