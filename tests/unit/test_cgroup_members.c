/* Listing a cgroup whose processes come and go. */
#include "launcher/util/cgroup_tree.h"
#include "tests/unit/support.h"

static const char *const *listings; /* the last one repeats */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
__typeof__(file_read) __wrap_file_read;
int __wrap_file_read(struct pool *pool, const char *path, struct file *ret, struct error *error)
{
    (void)pool, (void)error;
    *ret = (struct file){.path = path, .data = *listings};
    listings += listings[1] != NULL;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const char *members_after(const char *const *reads)
{
    struct text text = {.pool = scratch};
    struct pids pids = {0};

    listings = reads;
    assert_int_equal(pids_in_cgroup(scratch, "/no-such-cgroup", &(struct strv){0}, &pids), 0);
    EACH (pid, pids.at, pids.n)
        text_add(&text, "%d ", *pid);
    return text_get(&text);
}

TEST(a_listing_that_may_lack_a_new_child_is_read_again)
{
    expect(members_after((const char *[]){"10\n20\n", "30\n", NULL}), "10 20 ");
    expect(members_after((const char *[]){"10\n0\n", "0\n", "10\n22\n", NULL}), "10 22 ");
    expect(members_after((const char *[]){"10\n0\n", NULL}), "10 ");
}
