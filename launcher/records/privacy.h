/* Who can read a user's records: everyone, or under Slurm's PrivateData=jobs only that user. */
#pragma once

#include "launcher/state/view.h"

/* Before a write: creates the user's directory if need be, open to those who may read it. */
int user_directory_make(struct view *view, uid_t uid);

/* Does the same for the directories that exist, and for the list of them. */
void records_follow_privacy(struct view *view);

/* Lets only root and this user read a file or directory. False where there are no ACLs. */
bool path_let_read(const char *path, uid_t uid);
