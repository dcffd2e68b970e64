#include "launcher/state/runs.h"

#include "launcher/state/lasting.h"
#include "launcher/util/fatal_pool.h"

#define PRIVATE 0700

static const struct field run_fields[] = {
    FIELD("Log", struct run, log),
    FIELD("Launch", struct run, launch),
    FIELD("Limits", struct run, limits),
    FIELD("Start", struct run, start),
    FIELD("Boot", struct run, boot),
    FIELD("Gres", struct run, gres),
    FIELD("HasStatus", struct run, has_status),
    FIELD("Status", struct run, status),
    FIELD("Until", struct run, end),
    FIELD("Reason", struct run, reason),
};

static const struct row_type run_row = RECORD_TYPE("Run", 1, struct run, run_fields);

void run_write(struct text *body, const struct run *run)
{
    struct row_type later_row = ticket_row;

    later_row.version = 0;
    row_write(body, &run_row, run);
    row_write(body, &later_row, &run->ticket);
}

int run_read(const struct record *record, struct run *ret, struct error *error)
{
    int r = record_get(record, &run_row, ret, error);

    if (r >= 0)
        r = record_get(record, &ticket_row, &ret->ticket, error);
    if (r >= 0 && (!lease_number(ret->ticket.id) || !ret->ticket.user || !ret->log))
        return fail(error, EINVAL, "%s: the record is damaged", record->path);
    return r;
}

static const char *open_path(const struct view *view, const char *id)
{
    return lasting_path(view, "runs/%s", id);
}

static const char *closed_path(const struct view *view, uid_t uid, const char *id)
{
    return lasting_path(view, "ended/%u/%s", uid, id);
}

static int load(struct view *view, const char *path, const char *id, struct run *ret)
{
    struct record record;

    if (!lease_number(id))
        return fail(&view->error, ENOENT, "'%.60s' is not the id of a run", id);
    int r = record_load(view->pool, path, &record, &view->error);
    if (r >= 0)
        r = run_read(&record, ret, &view->error);
    if (r >= 0 && !streq(ret->ticket.id, id))
        return fail(&view->error, EINVAL, "%s: the record is of another run", path);
    return r;
}

int run_load_open(struct view *view, const char *id, struct run *ret)
{
    struct run closed;
    int r = load(view, open_path(view, id), id, ret);

    /* A crash within run_close() leaves both. */
    if (r >= 0 && load(view, closed_path(view, ret->ticket.uid, id), id, &closed) >= 0) {
        (void)lasting_remove(view, open_path(view, id));
        return fail(&view->error, ENOENT, "run %s is over", id);
    }
    return r;
}

int run_load(struct view *view, uid_t uid, const char *id, struct run *ret)
{
    int r = run_load_open(view, id, ret);

    if (r == -ENOENT || (r >= 0 && ret->ticket.uid != uid))
        return load(view, closed_path(view, uid, id), id, ret);
    return r;
}

static int save(struct view *view, const char *path, const struct run *run)
{
    struct text body = {.pool = view->pool};

    run_write(&body, run);
    return lasting_save(view, path, &body, PRIVATE);
}

int run_save(struct view *view, const struct run *run)
{
    return save(view, open_path(view, run->ticket.id), run);
}

int run_close(struct view *view, struct run *run, const char *reason)
{
    run->launch = NULL;
    run->limits = (struct strv){0};
    run->end = time(NULL);
    run->reason = reason;

    int r = save(view, closed_path(view, run->ticket.uid, run->ticket.id), run);
    /* On a full disk the outcome is lost, rather than the run left to start. */
    int removed = lasting_remove(view, open_path(view, run->ticket.id));
    return removed < 0 ? removed : r == -ENOSPC || r == -EDQUOT ? 0 : r;
}

struct strv runs_open(struct view *view)
{
    return names_in(view->pool, "%s", lasting_path(view, "runs"));
}

struct strv runs_closed(struct view *view, uid_t uid)
{
    return names_in(view->pool, "%s", closed_path(view, uid, ""));
}

void runs_forget_oldest(struct view *view)
{
    struct strv users = names_in(view->pool, "%s", lasting_path(view, "ended"));
    struct stat status;

    EACH_STRING (user, users) {
        const char *directory = lasting_path(view, "ended/%s", *user);
        if (stat(directory, &status) < 0 || status.st_mtime < time(NULL) - 180)
            continue;
        struct strv ids = names_in(view->pool, "%s", directory);
        for (size_t i = 0; i + RUNS_KEPT < ids.n; i++)
            (void)unlink(pool_printf(view->pool, "%s/%s", directory, ids.at[i]));
    }
}

const char *run_unit(struct pool *pool, const char *id)
{
    return pool_printf(pool, "gres-submit-%s.service", id);
}
