/* The end of a log, as `gres show` prints it. */
#include <stdio.h>
#include <sys/stat.h>

#include "launcher/show/log_tail.h"
#include "launcher/state/history.h"
#include "tests/unit/support.h"

static const char *bars(struct strv lines)
{
    return strv_join(scratch, &lines, "|");
}

static const char *tail(const char *log)
{
    return bars(log_tail_of(scratch, log, strlen(log), false));
}

TEST(lines_are_as_a_terminal_leaves_them)
{
    static const struct example examples[] = {
        {"", ""},
        {"\n\r\n", ""},
        {"no end", "no end"},
        {"a\n\nb\n\n\n", "a||b"},
        {"1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n", "3|4|5|6|7|8|9|10|11|12"},
        {"dos\r\nlines\r\n", "dos|lines"},
        {"\r 10%|#\r 99%|###\r\033[A\nboom", " 99%|###|boom"},
        {"\033[1;31mError\033[0m:\tx", "Error: x"},
        {"\033]0;title\a \xff \xc2\x9b \033[", "?]0;title? ? ?? ?["},
        {"日本語\n", "日本語"},
    };
    expect_each(tail, examples);
    expect(bars(log_tail_of(scratch, "a\0b\n", 4, false)), "a?b");
}

TEST(a_line_that_has_lost_its_start_says_so)
{
    expect(bars(log_tail_of(scratch, "st\nb", 4, true)), "...st|b");
    expect(bars(log_tail_of(scratch, "st\rb", 4, true)), "b");
}

TEST(long_text_is_cut_between_characters)
{
    const char *fits = format("%*s", LISTED_LIMIT, "x");

    expect(shortened(scratch, fits, LISTED_LIMIT), fits);
    expect(shortened(scratch, format("%*s日本語", LISTED_LIMIT - 5, ""), LISTED_LIMIT),
           format("%*s...", LISTED_LIMIT - 5, ""));
    assert_null(shortened(scratch, NULL, LISTED_LIMIT));
    assert_int_equal(strlen(tail(format("%*s", 9000, "x"))), LISTED_LIMIT);
}

static const char *read_as(const char *path, uid_t owner)
{
    struct strv lines;

    return log_tail_read(scratch, path, owner, &lines, &problem) < 0 ? NULL : bars(lines);
}

TEST(only_a_regular_file_of_the_user_is_read)
{
    put_file("log", "!a\n\n>b\n");
    put_file("empty", "");
    put_link("link", "log");
    assert_int_equal(mkfifo("pipe", 0600), 0);

    expect(read_as("log", getuid()), "!a||>b");
    expect(read_as("empty", getuid()), "");
    expect(read_as("log", getuid() + 1), FAILS "not a regular file of the run's user");
    expect(read_as("link", getuid()), FAILS "not a regular file");
    expect(read_as("pipe", getuid()), FAILS "not a regular file");
    expect(read_as("gone", getuid()), FAILS "No such file");
}

TEST(a_huge_log_is_not_read_whole)
{
    put_file("log", "first\n");
    assert_int_equal(truncate("log", INT64_C(1) << 36), 0);
    FILE *log = fopen("log", "ae");
    assert_true(log && fputs("x\nlast\n", log) >= 0 && fclose(log) == 0);

    const char *lines = read_as("log", getuid());
    assert_true(after_prefix(lines, "...??") && ends_with(lines, "??x|last"));
}
