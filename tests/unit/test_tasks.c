/* The runs of gres submit --array and --file. */
#include "tests/unit/support.h"

#include <stdio.h>

#include "launcher/cli/tasks.h"

static const char *tasks_text(const struct tasks *tasks)
{
    struct text text = {.pool = scratch};

    EACH (task, tasks->at, tasks->n) {
        text_separate(&text, task->line ? "|" : ",");
        text_add(&text, "%d%s%s", task->index, task->line ? ":" : "", or_else(task->line, ""));
    }
    return text_get(&text);
}

static const char *array(const char *text)
{
    struct tasks tasks;
    int most;

    if (tasks_of_array(scratch, text, &tasks, &most, &problem) < 0)
        return NULL;
    return format("%s%%%d", tasks_text(&tasks), most);
}

static const char *bytes(const char *data, size_t size)
{
    struct file file = {.path = "runs", .data = data, .size = size};
    struct tasks tasks;

    return tasks_of_text(scratch, &file, &tasks, &problem) < 0 ? NULL : tasks_text(&tasks);
}

static const char *lines(const char *text)
{
    return bytes(text, strlen(text));
}

static const char *file_at(const char *path)
{
    struct tasks tasks;

    return tasks_of_file(scratch, path, &tasks, &problem) < 0 ? NULL : tasks_text(&tasks);
}

static const char *repeated(const char *piece, size_t times)
{
    struct text text = {.pool = scratch};

    while (times--)
        text_add_bytes(&text, piece, strlen(piece));
    return text_get(&text);
}

TEST(arrays)
{
    static const struct example examples[] = {
        {"7", "7%0"},
        {"0-3", "0,1,2,3%0"},
        {"1,3,5-7%2", "1,3,5,6,7%2"},
        {"0-15:4", "0,4,8,12%0"},
        {"0-4:2,1-3:2", "0,1,2,3,4%0"},
        {"9,2", "2,9%0"},
        {"%3", "%3"},
        {"2147483646-2147483647", "2147483646,2147483647%0"},
        {"0-2147483647:2147483647", "0,2147483647%0"},
        {"9-0", FAILS "9-0 runs backwards; write 0-9"},
        {"0-5,9,3", FAILS "the index 3 is there twice"},
        {"0-9:0", FAILS "a step of 0"},
        {"0-9%0", FAILS "'%0' is not like %2"},
        {"0-9%", FAILS "not like %2"},
        {"0-9%2,11", FAILS "not like %2"},
        {"", FAILS "not like 3, 0-9"},
        {"1,,2", FAILS "not like 3, 0-9"},
        {"1,", FAILS "not like 3, 0-9"},
        {"-1", FAILS "'-1' is not like"},
        {"1-", FAILS "'1-' is not like"},
        {"1:2", FAILS "'1:2' is not like"},
        {"0..9", FAILS "'0..9' is not like"},
        {"2147483648", FAILS "indexes up to 2147483647"},
        {"0-10000", FAILS "over 10000 runs"},
        {"1-10000,0", FAILS "over 10000 runs"},
        {"0-2000000000", FAILS "over 10000 runs"},
    };
    expect_each(array, examples);
    assert_true(ends_with(array("1-10000"), ",9999,10000%0"));
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
    static const char *const saved[] = {
        "a 1\n\n# it's off\nb \\\n 2\nc\n",
        "a 1\n\n# it's off\nb \\\n 2\nc",
        "a 1\r\n\r\n# it's off\r\nb \\\r\n 2\r\nc\r\n",
        "a 1\r\r# it's off\rb \\\r 2\rc\r",
        "a 1\r\n\n# it's off\rb \\\n 2\r\nc\n\n\n",
        "\ufeffa 1\n\n\ufeff# it's off\nb \\\n 2\nc\n",
        "  a 1 \t\n \f\n\t# it's off \nb \\ \t\n 2 \nc  \n",
        "a 1\r\n\r\n# it's off\r\nb \\\r\n 2\r\nc\r\n\x1a",
        "a 1\n\n# it's off\nb \\\n 2\nc\x1a\x1a\n",
        "a 1 # \u201cwhy\u201d\n\n# caf\xe9 \\\nb \\\n 2\nc \\\n",
    };

    EACH (text, saved, ARRAY_SIZE(saved))
        expect(lines(*text), "1:a 1|4:b  2|6:c");
}

TEST(lines_join_as_in_a_shell)
{
    static const struct example examples[] = {
        {"a\\\nb", "1:ab"},
        {"a\\\n#b", "1:a#b"},
        {"a \\\\\nb", "1:a \\\\|2:b"},
        {"a \\\n\nb", "1:a|3:b"},
        {"a \"b \\\nc\"", "1:a \"b c\""},
        {"a 'b \\\nc'", "1:a 'b \\\nc'"},
        {"a && \\\n b", "1:a &&  b"},
        {"a\\  # b", "1:a\\ "},
        {"\\\n\nb", "3:b"},
    };
    expect_each(lines, examples);
}

TEST(what_a_shell_takes_is_passed_on_unchanged)
{
    static const char *const commands[] = {
        "echo \"it's\" 'a \"b' it\\'s \\\"",
        "echo 'a\\' \"b\\\"\" $'it\\'s' $$'a\\'",
        "echo a#b '#' \" #\" $# ${#x} ${x#a} ${x:- #}",
        "echo \"$(echo \"it's\")\" \"`echo \"it's\"`\" \"${x:-it's}\" \"${x:-\"it's\"}\"",
        "echo $((2 * (3 + 4))) $( (a; b) )",
        "echo \"$(case a in a) echo \"it's\";; esac)\"",
        "case a in a) b;; esac",
        "a & b & wait",
        "a 2>&1 | b \\& '|'",
        "echo '\u201ca\u201d\u00a0' \"it\u2019s\" 1\u20132 caf\u00e9\t\u65e5\u672c",
        "done.sh",
    };

    EACH (command, commands, ARRAY_SIZE(commands))
        expect(lines(*command), format("1:%s", *command));
    const char *deep = format("a %s%s", repeated("$(b ", 99), repeated(")", 99));
    expect(lines(deep), format("1:%s", deep));
}

TEST(a_line_that_cannot_run_is_named)
{
    static const struct example examples[] = {
        {"", FAILS "runs has no command"},
        {"\ufeff# a\r\n \r\n\x1a", FAILS "runs has no command"},
        {"a\necho it's\nb'", FAILS "runs:2: a quote ' is not closed"},
        {"a\nb \"c \\\nd\ne", FAILS "runs:2: a quote \" is not closed"},
        {"a `b", FAILS "runs:1: a quote ` is not closed"},
        {"a $'b\\'", FAILS "runs:1: a quote ' is not closed"},
        {"a $(b (c)", FAILS "runs:1: a $( is not closed"},
        {"a ${b", FAILS "runs:1: a ${ is not closed"},
        {"a \\\nb\u00a0c", FAILS "runs:2: the line has a no-break space at '\u00a0c'"},
        {"a\n\u00a0\nb", FAILS "runs:2: the line has a no-break space"},
        {"a \u201cb c\u201d", FAILS "runs:1: the line has a curly quote"},
        {"a \"$(b \u2018c\u2019)\"", FAILS "a curly quote"},
        {"a \u2013lr 1", FAILS "a typographic dash"},
        {"a\ufeffb", FAILS "a byte-order mark"},
        {"a\nb '\x1b[0m'", FAILS "runs:2: byte 4 is the control character ^["},
        {"a\n\x1a\nb", FAILS "runs:2: byte 1 is the control character ^Z"},
        {"a caf\xe9", FAILS "runs:1: byte 6, 0xe9, starts no printable UTF-8"},
        {"a &\nb", FAILS "runs:1: the command ends in &"},
        {"a && # then\nb", FAILS "runs:1: the command ends in &"},
        {"a |\nb", FAILS "runs:1: the command ends in |"},
        {"a\n  --lr 1", FAILS "runs:2: a command cannot start with '--lr'"},
        {"a\n && b", FAILS "runs:2: a command cannot start with '&&'"},
        {"for i in 1 2; do\n a\ndone", FAILS "runs:3: a command cannot start with 'done'"},
    };
    expect_each(lines, examples);
    expect(bytes("\xff\xfe"
                 "a\0\n\0",
                 6),
           FAILS "runs: the file is in UTF-16");
    expect(bytes("\0a\0\n", 4), FAILS "runs:1: the line has a NUL byte");
    expect(bytes("a\r\nb\r\n\0", 7), FAILS "runs:3: the line has a NUL byte");
}

TEST(the_limits_are_exact)
{
    assert_non_null(lines(repeated("a", (128 << 10) - 1)));
    expect(lines(format("a\n%s", repeated("a", 128 << 10))),
           FAILS "runs:2: the command has 131072");
    expect(lines(repeated("aa\\\n", 64 << 10)), FAILS "runs:1: the command has 131072");
    assert_true(ends_with(lines(repeated("a\n\n", MOST_TASKS)), "|19999:a"));
    expect(lines(repeated("a\n", MOST_TASKS + 1)), FAILS "runs:10001: the file has over 10000");

    const char *largest = format("a\n%s", repeated("#", FILE_SIZE_LIMIT - 2));
    put_file("runs", largest);
    expect(file_at("runs"), "1:a");
    put_file("runs", format("%s#", largest));
    expect(file_at("runs"), FAILS "runs is larger than the limit of 8 MiB");
    expect(file_at("/dev/zero"), FAILS "larger than the limit");
}

TEST(files_and_pipes)
{
    int ends[2];

    expect(file_at("absent"), FAILS "cannot read absent: No such file");
    expect(file_at("."), FAILS "cannot read .: Is a directory");
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dprintf(ends[1], "a\r\nb"), 4);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    expect(file_at("-"), "1:a|2:b");
    expect(file_at("-"), FAILS "standard input has no command");
}
