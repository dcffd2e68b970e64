#include "launcher/holders/gateways.h"

#include <sys/sysmacros.h>

#include "launcher/holders/open_files.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/patience.h"
#include "pam_gres/base/quantity.h"

#define SEARCH_TIME (5 * USEC_PER_SEC)

static const char *const gateways[] = {"/dev/nvidia-uvm", "/dev/kfd"};

/* Each has a major number to itself, which the device list names as a whole. */
struct strv gateway_entries(struct pool *pool)
{
    struct strv entries = {0};
    struct stat status;

    EACH (path, gateways, ARRAY_SIZE(gateways))
        if (stat(*path, &status) == 0 && S_ISCHR(status.st_mode))
            strv_add(pool, &entries, pool_printf(pool, "char-%u", major(status.st_rdev)));
    return entries;
}

bool process_has_gateway(pid_t pid)
{
    FATAL_POOL(pool);
    struct search search = {.pool = &pool, .deadline = monotonic_usec() + SEARCH_TIME};
    struct strv files = {0};

    EACH (path, gateways, ARRAY_SIZE(gateways))
        search_add_file(&search, &(struct node){0}, *path);
    return search.n_files &&
           (search_process(&search, pid, (struct depth){true, SIZE_MAX}, &files) < 0 || files.n);
}
