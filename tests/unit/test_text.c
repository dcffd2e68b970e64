/* Strings, and keeping users' text harmless. */
#include "tests/unit/support.h"

static const char *printable(const char *text)
{
    return printable_copy(scratch, text);
}

TEST(only_printable_utf8_is_kept)
{
    static const struct example examples[] = {
        {"caf\xc3\xa9 \xe6\x97\xa5 \xf0\x9f\x99\x82", "caf\xc3\xa9 \xe6\x97\xa5 \xf0\x9f\x99\x82"},
        {"a\nb\tc\x1b[2J\x7f", "a?b?c?[2J?"},
        {"C1 \xc2\x9b", "C1 ??"},
        {"override \xe2\x80\xae \xe2\x80\xac", "override ??? ???"},
        {"overlong \xc0\xaf", "overlong ??"},
        {"surrogate \xed\xa0\x80", "surrogate ???"},
        {"too high \xf4\x90\x80\x80", "too high ????"},
        {"cut \xe6\x97", "cut ??"},
    };
    expect_each(printable, examples);
}

TEST(errors_nest_and_hold_no_control_character)
{
    assert_int_equal(fail_result(&problem, -ENOENT, "cannot read %s", "a\nb"), -ENOENT);
    error_locate(&problem, (struct place){"f", 3});
    expect(problem.text, "f:3: cannot read a?b: No such file or directory");
}

TEST(lists_sort_by_number)
{
    struct strv list = split(scratch, ",nvidia10,,nvidia2 card1", ", ");

    strv_add_new(scratch, &list, "card1");
    strv_sort(&list);
    expect(joined(list), "card1 nvidia2 nvidia10");
}

TEST(hash_tells_where_texts_were_cut)
{
    assert_int_not_equal(hash_text(hash_text(0, "ab"), "c"), hash_text(hash_text(0, "a"), "bc"));
}

TEST(formatting_is_whole_at_every_length)
{
    for (int length = 0; length < 600; length++) {
        struct text text = {.pool = scratch};
        text_add(&text, "<");
        text_add(&text, "%*s", length, "");
        text_add(&text, ">");
        assert_int_equal(text.length, length + 2);
        assert_int_equal(strspn(text_get(&text) + 1, " "), length);
        expect(text_get(&text), format("<%*s>", length, ""));
    }
}
