/* What gres setup puts into systemd's configuration. */
#include "launcher/admin/setup.h"

#include <libgen.h>
#include <systemd/sd-daemon.h>

#include "launcher/check/host.h"
#include "launcher/records/systemd.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/base/quantity.h"

#define LOGIND_DROP_IN "/etc/systemd/logind.conf.d/90-pam-gres.conf"

static const struct edit drop_ins[] = {
    {.path = LOGIND_DROP_IN,
     .after =
         "# Written by gres setup: a last logout must not delete a running job's shared memory.\n"
         "[Login]\nRemoveIPC=no\n"},
    {.path = TMUX_DROP_IN,
     .after = "# Written by gres setup: a fenced user's tmux panes stay where their server is.\n"
              "[Unit]\nConditionPathExists=!" STATE_DIRECTORY "/users/%U/fence\n"},
};

int setup_carry_out(struct setup *setup, const struct edits *edits)
{
    EACH (edit, edits->at, edits->n) {
        int r = setup->dry_run ? 0 : edit_apply(setup->pool, edit, setup->error);
        if (r < 0)
            return r;
        edits_add(setup->pool, &setup->done, *edit);
    }
    return 0;
}

int setup_plan_files(struct setup *setup, const struct edit *files, size_t count,
                     struct edits *edits)
{
    EACH (file, files, count) {
        struct edit edit;
        int r = edit_start(setup->pool, file->path, &edit, setup->error);
        if (r < 0)
            return r;
        edit.after = setup->undoing ? NULL : file->after;
        edits_add(setup->pool, edits, edit);
    }
    return 0;
}

int setup_plan_drop_ins(struct setup *setup)
{
    return setup_plan_files(setup, drop_ins, ARRAY_SIZE(drop_ins), &setup->drop_ins);
}

int setup_change_drop_in(struct setup *setup, struct edit *edit)
{
    const char *file = edit->path;
    int r = 0;

    for (const char *slash = file; r >= 0 && (slash = strchr(slash + 1, '/'));)
        r = directory_make(pool_strndup(setup->pool, file, (size_t)(slash - file)), setup->error);
    if (r >= 0)
        r = setup_carry_out(setup, &(struct edits){edit, 1});
    (void)rmdir(dirname(pool_strdup(setup->pool, file)));
    return r;
}

/* logind and the users' managers read their files only at their start and at SIGHUP. */
static void have_it_read(struct view *view, const char *path)
{
    struct strv slices = {0};

    if (streq(path, LOGIND_DROP_IN))
        (void)systemd_hang_up(view, "systemd-logind.service");
    else
        (void)cgroup_children(view->pool, "/user.slice", &slices);
    EACH_STRING (slice, slices) {
        const char *number = after_prefix(*slice, "user-");
        int64_t uid;
        if (number && scan_number(&number, &uid))
            (void)systemd_hang_up(view, pool_printf(view->pool, "user@%u.service", (uid_t)uid));
    }
}

int setup_change_drop_ins(struct setup *setup)
{
    if (setup->dry_run)
        return setup_carry_out(setup, &setup->drop_ins);
    EACH (edit, setup->drop_ins.at, setup->drop_ins.n) {
        int r = setup_change_drop_in(setup, edit);
        if (r < 0)
            return r;
        if (!setup->offline && sd_booted() > 0)
            have_it_read(setup->view, edit->path);
    }
    return 0;
}
