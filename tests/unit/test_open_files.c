/* The search of a real process, which is this one. */
#include "tests/unit/support.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "launcher/holders/open_files.h"
#include "launcher/pamfiles/pam_files.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/confine/cgroup.h"

static int searched(pid_t pid, const char *number, size_t most, struct strv *files)
{
    struct search search = {.pool = scratch, .deadline = monotonic_usec() + 60 * USEC_PER_SEC};

    *files = (struct strv){0};
    if (number)
        search_add_number(&search, &(struct device){.path = "/dev/gone", .number = number});
    else
        search_add_file(&search, &(struct node){0}, "/dev/full");
    return search_process(&search, pid, (struct depth){true, most}, files);
}

TEST(a_descriptor_counts_unless_it_is_only_a_path)
{
    AUTO_FD int path_only = open("/dev/full", O_PATH | O_CLOEXEC);
    struct strv files;

    assert_true(path_only >= 0);
    assert_int_equal(searched(getpid(), NULL, SIZE_MAX, &files), 0);
    expect(joined(files), "");

    AUTO_FD int real = open("/dev/full", O_RDONLY | O_CLOEXEC);
    assert_true(real >= 0);
    assert_int_equal(searched(getpid(), NULL, SIZE_MAX, &files), 0);
    expect(joined(files), "/dev/full");
    assert_int_equal(searched(getpid(), "/dev/char/1:7", SIZE_MAX, &files), 0);
    expect(joined(files), "/dev/gone");
    assert_int_equal(searched(getpid(), NULL, 2, &files), -E2BIG);
}

TEST(only_a_process_that_is_gone_has_nothing)
{
    struct rlimit usual;
    struct process own;
    struct strv files;

    assert_int_equal(searched(INT32_MAX, NULL, SIZE_MAX, &files), 0);
    assert_true(process_read(getpid(), &own));
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);

    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    int r = searched(getpid(), NULL, SIZE_MAX, &files);
    int listed = pids_in_cgroup(scratch, "", &(struct strv){0}, &(struct pids){0});
    bool alive = process_alive(own.id), populated = cgroup_populated(scratch, "");
    struct pam_use use = pam_files_inspect(scratch);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);

    assert_true(r == -EMFILE && listed == -EMFILE && alive && populated);
    assert_non_null(strstr(use.problem, "Too many open files"));
}
