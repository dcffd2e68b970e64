#include "launcher/records/queue_index.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "launcher/common/rows.h"
#include "launcher/state/id_ranges.h"
#include "launcher/util/fatal_pool.h"

/*
 * The index is a log of struct waiter. The last entry for a number counts, and a negative number
 * removes one. It is only a cache of the tickets, so another layout needs just another name.
 */
static const char *index_path(const struct store *store)
{
    return pool_printf(store->pool, "%s/queue/.index-3", store->directory);
}

static int write_index(const struct store *store, const struct waiters *waiters,
                       struct error *error)
{
    const char *path = index_path(store), *draft = pool_printf(store->pool, "%s.new", path);
    AUTO_FD int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ssize_t size = (ssize_t)(waiters->n * sizeof(*waiters->at));

    errno = fd < 0 ? errno : ENOSPC;
    if (fd >= 0 && (!size || write(fd, waiters->at, (size_t)size) == size) &&
        rename(draft, path) == 0)
        return 0;
    int r = fail_errno(error, "cannot write %s", path);
    (void)unlink(draft);
    return r;
}

static int rebuild_index(const struct store *store, struct waiters *ret, struct error *error)
{
    struct strv ids = {0};
    struct ticket ticket;

    int r = directory_list(store->pool, pool_printf(store->pool, "%s/queue", store->directory),
                           &ids, error);
    ret->at = pool_alloc(store->pool, ids.n + 1, sizeof(*ret->at));
    EACH_STRING (id, ids)
        if (lease_number(*id) && ticket_load(store, *id, &ticket, error) >= 0)
            ret->at[ret->n++] = waiter_of(&ticket);
    return r < 0 ? r : write_index(store, ret, error);
}

/* In place. Nearly all entries come in the order of their numbers. */
static void replay(struct waiters *log)
{
    struct waiters sorted = {log->at, 0};

    for (size_t i = 0; i < log->n; i++) {
        struct waiter entry = log->at[i];
        int64_t number = llabs(entry.number);
        bool is_last = !sorted.n || sorted.at[sorted.n - 1].number < number;
        struct waiter *slot = is_last ? NULL : waiters_find(&sorted, number);
        if (!slot) {
            for (slot = sorted.at + sorted.n++; slot > sorted.at && slot[-1].number > number;
                 slot--)
                *slot = slot[-1];
        }
        *slot = entry.number > 0 ? entry : (struct waiter){.number = number, .asker.pid = -1};
    }
    log->n = 0;
    EACH (waiter, sorted.at, sorted.n)
        if (waiter->asker.pid >= 0)
            log->at[log->n++] = *waiter;
}

int waiters_list(const struct store *store, struct waiters *ret, struct error *error)
{
    AUTO_FD int fd = open(index_path(store), O_RDONLY | O_CLOEXEC);
    struct stat status = {0};

    *ret = (struct waiters){0};
    if (fd < 0 ? errno != ENOENT : fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %s", index_path(store));
    size_t logged = (size_t)status.st_size / sizeof(*ret->at);
    if (fd < 0 || (size_t)status.st_size % sizeof(*ret->at))
        return rebuild_index(store, ret, error);

    *ret = (struct waiters){pool_alloc(store->pool, logged + 1, sizeof(*ret->at)), logged};
    if (read(fd, ret->at, (size_t)status.st_size) != status.st_size) {
        *ret = (struct waiters){0};
        return fail_errno(error, "cannot read %s", index_path(store));
    }
    replay(ret);
    if (logged - ret->n > ret->n / 8)
        (void)write_index(store, ret, error);
    return 0;
}

bool queue_is_empty(const struct store *store)
{
    struct stat status;

    return stat(index_path(store), &status) < 0 || !status.st_size;
}

static int append(const struct store *store, const struct waiter *entries, size_t count,
                  struct error *error)
{
    ssize_t size = (ssize_t)(count * sizeof(*entries));
    int r =
        access(index_path(store), F_OK) < 0 ? rebuild_index(store, &(struct waiters){0}, error) : 0;
    AUTO_FD int fd = r < 0 ? -1 : open(index_path(store), O_WRONLY | O_APPEND | O_CLOEXEC);

    if (r >= 0 && (fd < 0 || write(fd, entries, (size_t)size) != size))
        return fail_errno(error, "cannot write %s", index_path(store));
    return r;
}

/* The index comes first here, and last in waiter_remove(), so that it never lacks a ticket. */
int waiter_add(const struct store *store, const struct ticket *ticket, struct error *error)
{
    struct waiter waiter = waiter_of(ticket);
    int r = append(store, &waiter, 1, error);

    return r < 0 ? r : ticket_save(store, ticket, error);
}

/* A link costs a fraction of a file, in time and in room. */
int waiters_add_array(const struct store *store, const struct ticket *first, struct error *error)
{
    struct id_range ids = id_range_of(or_else(first->array, first->id));
    size_t count = (size_t)(ids.last - ids.first);
    struct waiter model = waiter_of(first), *rest = pool_alloc(store->pool, count, sizeof(*rest));
    AUTO_FD int queue = open(ticket_path(store, ""), O_PATH | O_DIRECTORY | O_CLOEXEC);

    EACH (waiter, rest, count) {
        model.slot = ++model.number;
        *waiter = model;
    }
    int r = waiter_add(store, first, error);
    if (r >= 0 && count)
        r = append(store, rest, count, error);
    for (size_t i = 0; r >= 0 && i < count; i++)
        if (linkat(queue, first->id, queue, lease_id(store->pool, rest[i].number), 0) < 0)
            r = fail_errno(error, "cannot link to %s", ticket_path(store, first->id));
    return r;
}

void waiter_remove(const struct store *store, int64_t number)
{
    if (unlink(ticket_path(store, lease_id(store->pool, number))) == 0 || errno == ENOENT)
        (void)append(store, &(struct waiter){.number = -number}, 1, &(struct error){0});
}

bool waiter_load(const struct store *store, const struct waiter *waiter, struct ticket *ret)
{
    int r = ticket_load(store, lease_id(store->pool, waiter->number), ret, &(struct error){0});

    if (r >= 0 && ret->revision == waiter->revision)
        return true;
    if (r >= 0 || r == -ENOENT || r == -EINVAL)
        waiter_remove(store, waiter->number);
    return false;
}

int ticket_save(const struct store *store, const struct ticket *ticket, struct error *error)
{
    return row_save(store->pool, ticket_path(store, ticket->id), &ticket_row, ticket, error);
}
