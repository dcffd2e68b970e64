/* The fake node's disk, whose writes can fail, its boot id and its journal. */
#include "tests/unit/fake/node.h"

#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-id128.h>

#include "launcher/util/disk.h"

#define REAL(name) __typeof__(name) __real_##name
/* NOLINTBEGIN(bugprone-reserved-identifier) */
REAL(mkostemp);
REAL(rename);
REAL(unlink);
REAL(write);
REAL(pwrite);
/* NOLINTEND(bugprone-reserved-identifier) */

bool fake_worker_is_dead(void)
{
    return fake.faults == KILLED && fake.first_fault && fake.writes >= fake.first_fault;
}

static bool fails(void)
{
    fake.writes++;
    if (!fake.first_fault || fake.writes < fake.first_fault ||
        fake.writes - fake.first_fault >= fake.faults)
        return false;
    errno = ENOSPC;
    return true;
}

FAKE(int, mkostemp)(char *path, int flags)
{
    return fails() ? -1 : __real_mkostemp(path, flags);
}

FAKE(int, rename)(const char *from, const char *to)
{
    return fails() ? -1 : __real_rename(from, to);
}

/* Only a kill keeps a file from being removed. */
FAKE(int, unlink)(const char *path)
{
    return fake.faults == KILLED && fails() ? -1 : __real_unlink(path);
}

FAKE(ssize_t, write)(int fd, const void *data, size_t size)
{
    return fails() ? -1 : __real_write(fd, data, size);
}

FAKE(ssize_t, pwrite)(int fd, const void *data, size_t size, off_t at)
{
    return fails() ? -1 : __real_pwrite(fd, data, size, at);
}

static int truncate_unless_dead(int fd, off_t size)
{
    return fake_worker_is_dead() ? -1 : ftruncate(fd, size);
}

/* The linker's --wrap does not reach into SQLite's library. */
__attribute__((constructor)) static void let_sqlite_fail(void)
{
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);

    (void)files->xSetSystemCall(files, "pwrite", (sqlite3_syscall_ptr)__wrap_pwrite);
    (void)files->xSetSystemCall(files, "pwrite64", (sqlite3_syscall_ptr)__wrap_pwrite);
    (void)files->xSetSystemCall(files, "write", (sqlite3_syscall_ptr)__wrap_write);
    (void)files->xSetSystemCall(files, "unlink", (sqlite3_syscall_ptr)__wrap_unlink);
    (void)files->xSetSystemCall(files, "ftruncate", (sqlite3_syscall_ptr)truncate_unless_dead);
}

/* These two replace libc's, for SQLite too: syncing would be most of the tests' time. */
__attribute__((visibility("default"))) int fsync(int fd)
{
    return fd < 0;
}

__attribute__((visibility("default"))) int fdatasync(int fildes)
{
    return fildes < 0;
}

FAKE(int, sqlite3_busy_timeout)(sqlite3 *handle, int milliseconds)
{
    (void)handle, (void)milliseconds;
    return SQLITE_OK;
}

FAKE(int, directory_try_write)
(struct pool *pool, const char *path, int64_t patience_usec, struct error *error)
{
    (void)pool, (void)patience_usec;
    return fake.disk_problem ? fail(error, EROFS, "%s", fake.disk_problem)
                             : directory_make(path, error);
}

FAKE(int, sd_id128_get_boot)(sd_id128_t *ret)
{
    *ret = (sd_id128_t){.qwords = {1, (uint64_t)fake.boots}};
    return 0;
}

static int64_t end_of_boot(void *unused, const char *boot)
{
    int64_t end = 0;

    (void)unused;
    EACH (logged, fake.logged, fake.n_logged)
        end = streq(logged->boot, boot) ? logged->time : end;
    return end;
}

FAKE(void, journal_replay)(struct db *db, int64_t since)
{
    replay_begin(db);
    EACH (logged, fake.logged, fake.n_logged)
        if (logged->time >= since && (!since || !streq(logged->event, "grant")))
            replay_entry(db, logged);
    replay_finish(db, end_of_boot, NULL);
}
