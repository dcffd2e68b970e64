/* Running a scheduler's client. */
#include "tests/unit/support.h"

#include "launcher/util/program.h"

static const char *output_of(const char *directory, int64_t patience)
{
    struct toolbox tools = {.path = directory, .deadline = monotonic_usec() + patience};
    const char *output;

    return program_output(scratch, &tools, ARGV("client"), &output, &problem) < 0 ? NULL : output;
}

TEST(root_runs_nothing_that_others_could_replace)
{
    const char *directory = put_program("client", "printf ran");

    if (geteuid() != 0)
        skip();
    expect(output_of(directory, 60 * USEC_PER_SEC), "ran");
    assert_int_equal(chown(format("%s/client", directory), 1001, 0), 0);
    expect(output_of(directory, 60 * USEC_PER_SEC), FAILS "client is not trusted");

    assert_int_equal(mkdir("open", 0755), 0);
    assert_int_equal(symlink("/bin/true", "open/client"), 0);
    expect(output_of(absolute("open"), 60 * USEC_PER_SEC), "");
    assert_int_equal(chmod("open", 0777), 0);
    expect(output_of(absolute("open"), 60 * USEC_PER_SEC), FAILS "open is not trusted");
}

TEST(only_the_time_asleep_counts)
{
    const char *spin = "up() { IFS=. read -r now _ </proc/uptime; }; up; end=$((now + 3))\n"
                       "while [ $now -lt $end ]; do up; done; printf done";

    expect(output_of(put_program("client", spin), USEC_PER_SEC), "done");
    expect(output_of(put_program("client", "exec sleep 60"), USEC_PER_SEC / 20),
           FAILS "did not answer in time");
}
