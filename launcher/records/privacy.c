#include "launcher/records/privacy.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"
#define READABLE (ACL_READ | ACL_EXECUTE)
#define ENTRY(tag, rights, id) \
    { \
        htole16(tag), htole16(rights), htole32(id) \
    }

/*
 * Writes the ACL in the kernel's own format, as the prolog links only libc. An ACL is needed
 * because root has to stay the owner.
 */
bool path_let_read(const char *path, uid_t uid)
{
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {{htole32(POSIX_ACL_XATTR_VERSION)},
             {ENTRY(ACL_USER_OBJ, READABLE | ACL_WRITE, 0), ENTRY(ACL_USER, READABLE, uid),
              ENTRY(ACL_GROUP_OBJ, 0, 0), ENTRY(ACL_MASK, READABLE, 0), ENTRY(ACL_OTHER, 0, 0)}};

    return setxattr(path, ACL_ATTRIBUTE, &acl, sizeof(acl), 0) == 0;
}

static int set_readers(struct view *view, uid_t uid)
{
    const char *path = store_user_path(&view->store, uid, "", "");
    bool is_private = view->inventory.slurm.private_jobs;
    struct stat status;

    if (stat(path, &status) < 0)
        return fail_errno(&view->error, "cannot read %s", path);
    if (is_private == !(status.st_mode & S_IROTH) || (is_private && path_let_read(path, uid)))
        return 0;
    (void)removexattr(path, ACL_ATTRIBUTE);
    return chmod(path, is_private ? 0700 : 0755) < 0
               ? fail_errno(&view->error, "cannot set the mode of %s", path)
               : 0;
}

int user_directory_make(struct view *view, uid_t uid)
{
    int r = directory_make(store_user_path(&view->store, uid, "", ""), &view->error);
    return r < 0 ? r : set_readers(view, uid);
}

void records_follow_privacy(struct view *view)
{
    const char *users = state_path(view, "users");
    struct strv names = names_in(view->pool, "%s", users);
    int64_t uid;

    (void)chmod(users, view->inventory.slurm.private_jobs ? 0711 : 0755);
    EACH_STRING (name, names)
        if (parse_number(*name, UINT32_MAX, &uid))
            (void)set_readers(view, (uid_t)uid);
}
