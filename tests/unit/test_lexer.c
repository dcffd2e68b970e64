/* The Key=Value syntax that every file shares. */
#include "tests/unit/support.h"

/* Each line as NUMBER:word key=[value]... */
static const char *lex_file(struct file file)
{
    struct text text = {.pool = scratch};
    struct lexer lexer;
    struct line line;

    int r = lexer_start(scratch, &file, &lexer, &problem);
    while (r >= 0 && (r = lexer_next(&lexer, &line, &problem)) > 0 &&
           (r = line_split(scratch, &line, &problem)) >= 0) {
        text_separate(&text, " ");
        text_add(&text, "%u:%s", line.place.line, or_else(line.word, ""));
        EACH (pair, line.pairs, line.n_pairs)
            text_add(&text, " %s=[%s]", pair->key, pair->value);
    }
    return r < 0 ? NULL : text_get(&text);
}

static const char *lex(const char *text)
{
    return lex_file((struct file){.path = "f", .data = text, .size = strlen(text)});
}

TEST(line_ends_and_blanks)
{
    static const struct example examples[] = {
        {"", ""},
        {"\n \t\n# only a comment", ""},
        {"A=1\nB=2", "1: A=[1] 2: B=[2]"},
        {"A=1\r\n\r\nB=2\r\n", "1: A=[1] 3: B=[2]"},
        {"A=1\rB=2\r", "1: A=[1] 2: B=[2]"},
        {"\xef\xbb\xbfK=1\n\xef\xbb\xbfL=2", "1: K=[1] 2: L=[2]"},
        {"\tMatch\tA\t=\t1  B =2 C= 3 ", "1:Match A=[1] B=[2] C=[3]"},
        {"Type= File=x", "1: Type=[File=x]"},
    };
    expect_each(lex, examples);
}

TEST(comments_continuations_and_quotes)
{
    static const struct example examples[] = {
        {"A=1# B=2", "1: A=[1]"},
        {"A=x\\#y # z", "1: A=[x#y]"},
        {"A=1 \\\n B=2\nC=3", "1: A=[1] B=[2] 3: C=[3]"},
        {"A=ab\\ \t\r\ncd", "1: A=[abcd]"},
        {"A=1 \\ # why\nB=2", "1: A=[1] B=[2]"},
        {"A=1\\\\\nB=2", "1: A=[1\\] 2: B=[2]"},
        {"# not continued \\\nB=2", "2: B=[2]"},
        {"A=1 \\", "1: A=[1]"},
        {"A=\"x  y\" B=\"\" C='z'", "1: A=[x  y] B=[] C=['z']"},
        {"A=\"x y\",z", "1: A=[x y,z]"},
    };
    expect_each(lex, examples);
}

TEST(errors_name_line_and_cause)
{
    static const struct example examples[] = {
        {"\nA=\"x", FAILS "f:2: the quote in A= is not closed"},
        {"A=\"x # y\"", FAILS "f:1: the quote in A= is not closed"},
        {"A=1 \\\n B=", FAILS "f:1: B= has no value"},
        {"=1", FAILS "f:1: an '=' has no key"},
        {"A=x y", FAILS "f:1: expected Key=Value, found 'y'"},
        {"A=1\xc2\xa0K=2", FAILS "f:1: the line has a no-break space"},
        {"A=\xe2\x80\x9cx\xe2\x80\x9d", FAILS "a curly quote"},
        {"A=0\xe2\x80\x93n", FAILS "a typographic dash"},
        {"A=1\n\x1a", FAILS "f:2: the line has a DOS end-of-file mark"},
        {"A=1 # \xe2\x80\x9cin a comment\xe2\x80\x9d", "1: A=[1]"},
        {"\xff\xfeK", FAILS "f: the file is in UTF-16"},
        {"\xfe\xff", FAILS "f: the file is in UTF-16"},
    };
    expect_each(lex, examples);
    expect(lex_file((struct file){.path = "f", .data = "K\0=\0", .size = 4}),
           FAILS "f: the file has NUL bytes");
}

TEST(last_value_wins_in_any_case)
{
    struct line line = {.text = "type=a TYPE=b"};

    expect_ok(line_split(scratch, &line, &problem));
    expect(line_value(&line, "Type"), "b");
    assert_null(line_value(&line, "Typ"));
}
