/* A name service in which the groups of USER do not come for as long as /run/hang.USER exists. */
#include <limits.h>
#include <nss.h>
#include <stdio.h>
#include <unistd.h>

#ifdef NSS_DECLARE_MODULE_FUNCTIONS /* from glibc 2.32 on */
NSS_DECLARE_MODULE_FUNCTIONS(hang)
#endif

/* NOLINTBEGIN: glibc fixes the name and the parameters */
enum nss_status _nss_hang_initgroups_dyn(const char *user, gid_t group, long *start, long *size,
                                         gid_t **groups, long limit, int *error)
{
    char path[PATH_MAX];

    (void)group, (void)start, (void)size, (void)groups, (void)limit, (void)error;
    (void)snprintf(path, sizeof(path), "/run/hang.%s", user);
    while (access(path, F_OK) == 0)
        (void)sleep(1);
    return NSS_STATUS_NOTFOUND;
}
/* NOLINTEND */
