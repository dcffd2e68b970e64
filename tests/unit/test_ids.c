/* Ids, lists and ranges, as a user types them and as gresd reads them. */
#include "launcher/cli/ids.h"
#include "launcher/state/id_ranges.h"
#include "tests/unit/support.h"

#include <stdio.h>
#include <stdlib.h>

static jmp_buf refused;

/* The Makefile has the linker put this in the place of cli_usage(), which would exit. */
__typeof__(cli_usage) __wrap_cli_usage; /* NOLINT: the linker chooses the name */
void __wrap_cli_usage(struct cli *cli, const char *template, ...)
{
    va_list args;

    va_start(args, template);
    (void)fail(&problem, EINVAL, "%s", pool_vprintf(cli->pool, template, args));
    va_end(args);
    longjmp(refused, 1);
}

static const char *range(const char *word)
{
    struct id_range found = id_range_of(word);

    return found.first || found.last ? id_range_format(scratch, found) : "none";
}

TEST(a_word_is_a_range_or_nothing)
{
    static const struct example examples[] = {
        {"L5", "L5"},
        {"L5-L9", "L5-L9"},
        {"L5-9", "L5-L9"},
        {"L5-L5", "L5"},
        {"L9-L5", "none"},
        {"L0", "none"},
        {"L0-L5", "none"},
        {"L5-", "none"},
        {"L5-L", "none"},
        {"L-5", "none"},
        {"L5--9", "none"},
        {"L+5", "none"},
        {"L5-L7-L9", "none"},
        {"L5 ", "none"},
        {"5-9", "none"},
        {"", "none"},
        {"L1-L4611686018427387903", "L1-L4611686018427387903"},
        {"L1-L4611686018427387904", "none"},
        {"L99999999999999999999", "none"},
    };

    expect_each(range, examples);
    expect(range(NULL), "none");
}

TEST(a_list_keeps_its_order_and_joins_only_what_follows)
{
    struct id_ranges list = id_ranges_of(scratch, "L7-9,,77,L2,L8-L12");

    assert_true(id_ranges_find(&list, 9) == list.at && id_ranges_find(&list, 10) == list.at + 2);
    assert_true(!id_ranges_find(&list, 6) && !id_ranges_find(&list, 13));
    id_ranges_add(scratch, &list, 13);
    id_ranges_add(scratch, &list, 3);
    expect(id_ranges_format(scratch, &list), "L7-L9,L2,L8-L13,L3");
    assert_null(id_ranges_format(scratch, &(struct id_ranges){0}));
    assert_false(id_range_has(id_range_of(NULL), 0));
}

static const char *arguments(const char *line)
{
    struct strv words = split(scratch, line, " ");
    struct cli cli = {.pool = scratch, .argc = (int)words.n, .argv = (char **)words.at};

    optind = 0;
    if (setjmp(refused))
        return NULL;
    return or_else(ids_of_arguments(&cli), "none");
}

TEST(arguments_become_one_list)
{
    static const struct example examples[] = {
        {"", "none"},
        {"l9 L7 L9", "L9,L7"},
        {"l5-9,L2-l3", "L5-L9,L2-L3"},
        {"L1\nL2\n", "L1,L2"},
        {"1234 12.hall", "1234,12.hall"},
        {"L9-L5", FAILS "'L9-L5' is not a range like L5-L9"},
        {"l0-5", FAILS "'l0-5' is not a range"},
        {"L5-", FAILS "is not a range"},
        {",", FAILS "',' is not the id"},
        {"L1,../L2", FAILS "'../L2' is not the id"},
    };

    expect_each(arguments, examples);
}

static const char *many(int step, const char *last)
{
    struct text line = {.pool = scratch};

    for (int i = 0; i < 2000; i++)
        text_add(&line, "L%d ", 1 + i * step);
    return arguments(format("%s%s", text_get(&line), last));
}

TEST(a_list_that_is_too_long_is_joined_into_ranges_or_refused)
{
    expect(many(1, "L2001-L2005 L7000"), "L1-L2005,L7000");
    expect(many(1, "1234"), FAILS "'1234' is not the id of a lease");
    expect(many(2, ""), FAILS "over the limit of 7000 bytes");
}
