/* Whole files, and who may have written them. */
#include "tests/unit/support.h"

TEST(write_replaces_and_leaves_no_draft)
{
    struct file file;

    expect_ok(file_write("a", "old", 0600, &problem));
    expect_ok(file_write("a", "new\n", 0640, &problem));
    expect_ok(file_read(scratch, "a", &file, &problem));
    expect(file.data, "new\n");
    expect(file_value(scratch, "a"), "new");
    assert_int_equal(file.status.st_mode & 0777, 0640);

    expect_ok(directory_make("d", &problem));
    expect_error(file_write("d", "x", 0644, &problem), "cannot write d");
    assert_int_equal(rmdir("d") | unlink("a") | rmdir(absolute("")), 0);
    assert_int_equal(mkdir(absolute(""), 0700), 0);
}

TEST(read_refuses_what_could_hang_or_flood)
{
    struct file file;

    put_file("large", "");
    assert_int_equal(mkfifo("fifo", 0600) | truncate("large", FILE_SIZE_LIMIT + 1), 0);
    expect_error(file_read(scratch, "fifo", &file, &problem), "fifo is not a regular file");
    expect_error(file_read(scratch, "large", &file, &problem), "larger than the limit of 8 MiB");
    assert_int_equal(file_read(scratch, "missing", &file, &problem), -ENOENT);
}

TEST(a_file_of_the_kernel_is_read_past_the_size_that_it_gives)
{
    const char *status = file_value(scratch, "/proc/self/status");

    assert_ptr_equal(strstr(status, "Name:"), status);
    assert_non_null(strstr(status, "\nnonvoluntary_ctxt_switches:"));
}

TEST(a_file_that_others_can_write_is_not_trusted)
{
    static const mode_t modes[] = {0664, 0646, 01666};
    struct file file;

    put_file("a", "x");
    expect_ok(file_read_trusted(scratch, "a", &file, &problem));
    EACH (mode, modes, ARRAY_SIZE(modes)) {
        assert_int_equal(chmod("a", *mode), 0);
        expect_error(file_read_trusted(scratch, "a", &file, &problem), "run: chmod go-w a");
    }
    /* Only root can give a file away. */
    if (chmod("a", 0644) == 0 && chown("a", 4242, 0) == 0)
        expect_error(file_read_trusted(scratch, "a", &file, &problem), "run: chown root a");
}

TEST(nor_is_one_that_others_can_replace)
{
    put_file("top/below/a", "x");
    put_link("link", "top/below/a");
    expect_ok(path_check_trusted("link", &problem));
    assert_int_equal(chmod("top", 0777), 0);
    expect_error(path_check_trusted("link", &problem), "/top is not trusted");
    expect_error(path_check_trusted(absolute("link"), &problem), "/top is not trusted");
    expect_error(path_check_trusted(absolute("top/below/"), &problem), "/top is not trusted");
    assert_int_equal(chmod("top", 01777), 0);
    expect_ok(path_check_trusted("link", &problem));
    expect_error(path_check_trusted("top", &problem), "/top is not trusted");
}

TEST(listing_is_natural_and_hides_drafts)
{
    put_file("d/gi10", "");
    put_file("d/gi9", "");
    put_file("d/.draft-x", "");
    expect(joined(names_in(scratch, "d")), "gi9 gi10");
}

TEST(a_file_settles_once_the_clock_has_passed_its_change)
{
    const struct stat status = {.st_ctim = {100, 500}};

    assert_false(file_is_settled(&status, (struct timespec){99, 900}));
    assert_false(file_is_settled(&status, (struct timespec){100, 400}));
    assert_false(file_is_settled(&status, (struct timespec){100, 500}));
    assert_true(file_is_settled(&status, (struct timespec){100, 501}));
    assert_true(file_is_settled(&status, (struct timespec){101, 0}));
}
