#include "launcher/admin/edit.h"

#include <limits.h>
#include <stdlib.h>

#include "launcher/util/fatal_pool.h"

int edit_start(struct pool *pool, const char *path, struct edit *ret, struct error *error)
{
    struct file file = {0};
    int r = file_read(pool, path, &file, error);

    if (r < 0 && r != -ENOENT)
        return r;
    if (r >= 0 && strlen(file.data) != file.size)
        return fail(error, EINVAL, "%s has NUL bytes, so it cannot be edited", path);
    *ret = (struct edit){path, file.data, file.data};
    return 0;
}

void edits_add(struct pool *pool, struct edits *edits, struct edit edit)
{
    if (!streq(edit.before, edit.after))
        *PUSH(pool, edits->at, edits->n) = edit;
}

const char *edit_difference(struct pool *pool, const struct edit *edit)
{
    struct strv before = split(pool, edit->before, "\n"), after = split(pool, edit->after, "\n");
    struct text out = {.pool = pool};
    size_t same = 0;

    while (same < before.n && same < after.n && streq(before.at[same], after.at[same]))
        same++;
    while (same < before.n && same < after.n &&
           streq(before.at[before.n - 1], after.at[after.n - 1]))
        before.n--, after.n--;
    for (size_t i = same; i < before.n; i++)
        text_add(&out, "  - %s\n", before.at[i]);
    for (size_t i = same; i < after.n; i++)
        text_add(&out, "  + %s\n", after.at[i]);
    return text_get(&out);
}

int edit_apply(struct pool *pool, const struct edit *edit, struct error *error)
{
    char real[PATH_MAX];
    struct stat status;
    struct edit now;

    int r = edit_start(pool, edit->path, &now, error);
    if (r < 0)
        return r;
    if (!streq(now.before, edit->before))
        return fail(error, ESTALE, "someone has just changed %s; try again", edit->path);
    if (!edit->after)
        return unlink(edit->path) < 0 ? fail_errno(error, "cannot remove %s", edit->path) : 0;
    if (!edit->before)
        return file_write(edit->path, edit->after, 0644, error);
    if (!realpath(edit->path, real) || stat(real, &status) < 0)
        return fail_errno(error, "cannot write %s", edit->path);
    return file_write(real, edit->after, status.st_mode & ACCESSPERMS, error);
}
