#include "launcher/state/waiters.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

/* A name in the directory: a ticket's, which has only the number, or that of the file beside it. */
struct name {
    struct waiter waiter;
    bool is_ticket;
};

struct waiter waiter_of(const struct ticket *ticket)
{
    FATAL_POOL(pool);
    const struct request *request = &ticket->request;
    const char *gres = pool_printf(&pool, "%d %s %s", ticket->kind, or_else(request->gres, ""),
                                   idset_format(&pool, &request->indexes));
    const char *rest = pool_printf(&pool, "%d %" PRId64 " %d %" PRId64, request->cpus,
                                   request->memory, request->binding, request->time);

    return (struct waiter){lease_number(ticket->id), ticket->uid,
                           (hash_text(0, gres) << 16) | (hash_text(0, rest) & 0xffff),
                           ticket->asker};
}

bool waiters_are_alike(const struct waiter *a, const struct waiter *b, bool wholly)
{
    return a->uid == b->uid && (a->likeness ^ b->likeness) >> (wholly ? 0 : 16) == 0;
}

static const char *mark_path(const struct store *store, const struct waiter *waiter)
{
    return pool_printf(store->pool, "%s/queue/.L%" PRId64 ".%u.%u.%d.%" PRId64, store->directory,
                       waiter->number, waiter->uid, waiter->likeness, waiter->asker.pid,
                       waiter->asker.started);
}

/* Without it the ticket is read at each listing, so a failure costs only time. */
static void mark(const struct store *store, const struct waiter *waiter)
{
    AUTO_FD int fd = open(mark_path(store, waiter), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
}

static bool parse_name(const char *text, struct name *ret)
{
    const char *cursor = after_prefix(text + (*text == '.'), "L");
    int64_t parts[5] = {0};
    size_t count = 0;

    while (cursor && count < ARRAY_SIZE(parts) && scan_number(&cursor, &parts[count++]) && *cursor)
        cursor = after_prefix(cursor, ".");
    *ret = (struct name){
        {parts[0], (uid_t)parts[1], (uint32_t)parts[2], {(pid_t)parts[3], parts[4]}}, *text != '.'};
    return parts[0] && cursor && !*cursor && count == (ret->is_ticket ? 1 : ARRAY_SIZE(parts));
}

static int compare_names(const void *left, const void *right)
{
    const struct name *a = left, *b = right;
    int order = compare_numbers(a->waiter.number, b->waiter.number);

    return order ? order : a->is_ticket - b->is_ticket;
}

static DIR *open_queue(const struct store *store)
{
    return opendir(pool_printf(store->pool, "%s/queue", store->directory));
}

int waiters_list(const struct store *store, struct waiters *ret, struct error *error)
{
    CLEANUP(close_directory) DIR *directory = open_queue(store);
    struct name *names = NULL, name;
    struct ticket ticket;
    size_t count = 0;

    *ret = (struct waiters){0};
    if (!directory)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot list the queue");
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (parse_name(entry->d_name, &name))
            *PUSH(store->pool, names, count) = name;
    if (count)
        qsort(names, count, sizeof(*names), compare_names);

    for (size_t i = 0; i < count; i++) {
        struct waiter waiter = names[i].waiter;
        if (!names[i].is_ticket && i + 1 < count && names[i + 1].is_ticket &&
            names[i + 1].waiter.number == waiter.number) {
            i++;
        } else if (names[i].is_ticket &&
                   ticket_load(store, lease_id(store->pool, waiter.number), &ticket, error) >= 0) {
            waiter = waiter_of(&ticket);
            mark(store, &waiter);
        } else {
            if (!names[i].is_ticket)
                (void)unlink(mark_path(store, &waiter));
            continue;
        }
        *PUSH(store->pool, ret->at, ret->n) = waiter;
    }
    return 0;
}

bool queue_is_empty(const struct store *store)
{
    CLEANUP(close_directory) DIR *directory = open_queue(store);
    struct name name;

    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (parse_name(entry->d_name, &name))
            return false;
    return true;
}

int waiter_add(const struct store *store, const struct ticket *ticket, struct error *error)
{
    struct waiter waiter = waiter_of(ticket);
    int r = ticket_save(store, ticket, error);

    if (r >= 0)
        mark(store, &waiter);
    return r;
}

int waiter_replace(const struct store *store, const struct waiter *before,
                   const struct ticket *ticket, struct error *error)
{
    (void)unlink(mark_path(store, before));
    return waiter_add(store, ticket, error);
}

void waiter_remove(const struct store *store, const struct waiter *waiter)
{
    (void)unlink(ticket_path(store, lease_id(store->pool, waiter->number)));
    (void)unlink(mark_path(store, waiter));
}
