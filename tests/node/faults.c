/*
 * Linked into a copy of the module, with --wrap for each call in the Makefile's FAULTY.
 *
 * Calls are told apart by their call stack, so a loop counts once and a helper once for each of
 * its callers. GRES_FAIL=0 fails none, and lists each with the hash of its stack. GRES_FAIL=HASH
 * makes that one fail; the node does not randomise addresses, so it is the same in every login.
 */
#include <dirent.h>
#include <execinfo.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <security/pam_appl.h>
#include <security/pam_modules.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <systemd/sd-bus.h>

#include "pam_gres/base/bus.h"
#include "pam_gres/base/common.h"

#define MOST_STACKS 8192
#define MOST_FRAMES 24

static uint64_t hash_of_stack(void)
{
    void *frames[MOST_FRAMES];
    uint64_t hash = 0;

    for (int i = backtrace(frames, MOST_FRAMES); i > 0; i--)
        hash = (hash ^ (uintptr_t)frames[i - 1]) * UINT64_C(0x100000001b3);
    return hash;
}

static bool should_fail(const char *name, int error)
{
    static uint64_t stacks[MOST_STACKS];
    static size_t n_stacks;
    int saved = errno;
    uint64_t hash = hash_of_stack();
    uint64_t chosen = strtoull(or_else(getenv("GRES_FAIL"), "0"), NULL, 10);

    errno = saved;
    EACH (seen, stacks, n_stacks)
        if (*seen == hash)
            return false;
    if (n_stacks == MOST_STACKS)
        abort();
    stacks[n_stacks++] = hash;
    if (!chosen || chosen == hash)
        (void)dprintf(STDERR_FILENO, "%s %" PRIu64 " %s\n", chosen ? "failed" : "call", hash, name);
    errno = chosen == hash ? error : saved;
    return chosen == hash;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define DECLARE(name) __typeof__(name) __real_##name, __wrap_##name
#define WRAP(type, name, failure, error, parameters, arguments) \
    DECLARE(name); \
    type __wrap_##name parameters \
    { \
        return should_fail(#name, error) ? (failure) : __real_##name arguments; \
    }

/* clang-format off */
WRAP(void *, calloc, NULL, ENOMEM, (size_t n, size_t size), (n, size))
WRAP(ssize_t, read, -1, EIO, (int fd, void *to, size_t size), (fd, to, size))
WRAP(ssize_t, write, -1, ENOSPC, (int fd, const void *from, size_t size), (fd, from, size))
WRAP(int, fstat, -1, EIO, (int fd, struct stat *to), (fd, to))
WRAP(int, stat, -1, EIO, (const char *path, struct stat *to), (path, to))
WRAP(int, lstat, -1, EIO, (const char *path, struct stat *to), (path, to))
WRAP(int, statfs, -1, EIO, (const char *path, struct statfs *to), (path, to))
WRAP(int, faccessat, -1, ENOMEM, (int at, const char *path, int how, int flags),
     (at, path, how, flags))
WRAP(int, access, -1, ENOMEM, (const char *path, int how), (path, how))
WRAP(char *, realpath, NULL, EIO, (const char *path, char *to), (path, to))
WRAP(DIR *, opendir, NULL, EMFILE, (const char *path), (path))
WRAP(struct dirent *, readdir, NULL, EIO, (DIR *directory), (directory))
WRAP(int, mkostemp, -1, ENOSPC, (char *pattern, int flags), (pattern, flags))
WRAP(int, rename, -1, ENOSPC, (const char *from, const char *to), (from, to))
WRAP(int, mkdir, -1, ENOSPC, (const char *path, mode_t mode), (path, mode))
WRAP(int, memfd_create, -1, EMFILE, (const char *name, unsigned flags), (name, flags))
WRAP(int, socket, -1, EMFILE, (int family, int type, int protocol), (family, type, protocol))
WRAP(int, getpwnam_r, (*found = NULL, EIO), EIO,
     (const char *name, struct passwd *to, char *room, size_t size, struct passwd **found),
     (name, to, room, size, found))
WRAP(int, getgrnam_r, (*found = NULL, EIO), EIO,
     (const char *name, struct group *to, char *room, size_t size, struct group **found),
     (name, to, room, size, found))
WRAP(int, getgrouplist, -1, ENOMEM, (const char *name, gid_t gid, gid_t *to, int *count),
     (name, gid, to, count))
WRAP(int, pam_putenv, PAM_BUF_ERR, ENOMEM, (pam_handle_t *pam, const char *entry), (pam, entry))
WRAP(int, pam_set_data, PAM_BUF_ERR, ENOMEM,
     (pam_handle_t *pam, const char *name, void *data, void (*clean)(pam_handle_t *, void *, int)),
     (pam, name, data, clean))
WRAP(int, sd_bus_start, -ECONNREFUSED, ECONNREFUSED, (sd_bus *bus), (bus))
WRAP(int, sd_bus_call, -ETIMEDOUT, ETIMEDOUT,
     (sd_bus *bus, sd_bus_message *call, uint64_t usec, sd_bus_error *why, sd_bus_message **reply),
     (bus, call, usec, why, reply))
WRAP(int, sd_bus_call_async, -ENOMEM, ENOMEM,
     (sd_bus *bus, sd_bus_slot **slot, sd_bus_message *call, sd_bus_message_handler_t handler,
      void *data, uint64_t usec),
     (bus, slot, call, handler, data, usec))
WRAP(int, sd_bus_flush, -ECONNRESET, ECONNRESET, (sd_bus *bus), (bus))
WRAP(int, sd_bus_process, -ECONNRESET, ECONNRESET, (sd_bus *bus, sd_bus_message **to), (bus, to))
/* clang-format on */

DECLARE(open);
int __wrap_open(const char *path, int flags, ...)
{
    va_list args;

    va_start(args, flags);
    mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
    va_end(args);
    return should_fail("open", EMFILE) ? -1 : __real_open(path, flags, mode);
}

/* The module makes no call of more than three arguments this way. */
DECLARE(syscall);
long __wrap_syscall(long number, ...)
{
    va_list args;

    va_start(args, number);
    long first = va_arg(args, long), second = va_arg(args, long), third = va_arg(args, long);
    va_end(args);
    return should_fail("syscall", ENOMEM) ? -1 : __real_syscall(number, first, second, third);
}

DECLARE(sd_bus_message_append);
int __wrap_sd_bus_message_append(sd_bus_message *message, const char *types, ...)
{
    va_list args;

    if (should_fail("sd_bus_message_append", ENOMEM))
        return -ENOMEM;
    va_start(args, types);
    int r = sd_bus_message_appendv(message, types, args);
    va_end(args);
    return r;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
