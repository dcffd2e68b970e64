/* What gres submit says at once about a program. */
#include "tests/unit/support.h"

#include "launcher/cli/program_check.h"

static void put_script(const char *path, const char *content)
{
    put_file(path, content);
    assert_int_equal(chmod(path, 0755), 0);
}

static void expect_state(const char *program, enum program_state state, const char *words)
{
    enum program_state actual = program_examine(scratch, program, "absent:first:second", &problem);

    expect(actual == PROGRAM_RUNS ? "" : NULL, words ? format(FAILS "%s", words) : "");
    assert_int_equal(actual, state);
}

TEST(a_name_is_looked_up_as_by_execvp)
{
    put_file("first/tool", "");
    put_script("second/tool", "");
    put_file("first/plain", "");
    put_file("first/folder/file", "");
    put_script("here", "");
    expect_state("tool", PROGRAM_RUNS, NULL);
    expect_state("plain", PROGRAM_WRONG, "chmod +x first/plain");
    expect_state("folder", PROGRAM_NO_NAME, "folder is not in PATH");
    expect_state("pyhton", PROGRAM_NO_NAME, "check its spelling");
    expect_state("here", PROGRAM_NO_NAME, "write ./here");
    expect_state("", PROGRAM_WRONG, "empty");
    assert_int_equal(program_examine(scratch, "here", "first:", &problem), PROGRAM_RUNS);
    assert_int_equal(program_examine(scratch, "sh", NULL, &problem), PROGRAM_RUNS);
}

TEST(paths)
{
    put_script("my work/a > b", "");
    put_file("train.py", "");
    put_link("dangling", "nothing");
    expect_state("my work/a > b", PROGRAM_RUNS, NULL);
    expect_state("my work/build/train", PROGRAM_NO_PATH, "my work/build/train does not exist");
    expect_state("./dangling", PROGRAM_NO_PATH, "does not exist");
    expect_state("./my work", PROGRAM_WRONG, "is a directory");
    expect_state("/dev/null", PROGRAM_WRONG, "not a regular file");
    expect_state("./train.py", PROGRAM_WRONG, "chmod +x ./train.py");
    expect_state("train.py/x", PROGRAM_WRONG, "Not a directory");
}

TEST(text_for_a_shell)
{
    static const char *const texts[] = {
        "echo hi > out", "a|b", "./train --out runs/1", "/bin/ls /tmp", "~/train", "$HOME/train",
    };

    EACH (text, texts, ARRAY_SIZE(texts))
        expect_state(*text, PROGRAM_WRONG, "put sh -c before it");
    expect_state(format("./train %0300d", 1), PROGRAM_WRONG, "put sh -c before it");
    expect_state("DATA=/data/a", PROGRAM_WRONG, "put env before it");
}

TEST(the_first_line_of_a_script)
{
    static const struct {
        const char *content;
        enum program_state state;
        const char *words;
    } scripts[] = {
        {"#!/bin/sh\necho\r\n", PROGRAM_RUNS, NULL},
        {"#! /bin/sh -e", PROGRAM_RUNS, NULL},
        {"#!\n", PROGRAM_RUNS, NULL},
        {"echo\r\n", PROGRAM_RUNS, NULL},
        {"#!/usr/bin/env snake\n", PROGRAM_RUNS, NULL},
        {"#!/usr/bin/env -S A=1 snake -u\n", PROGRAM_RUNS, NULL},
        {"#!/usr/bin/env adder\n", PROGRAM_NO_NAME, "adder, which the #! line of ./s names"},
        {"#!/absent/env snake\n", PROGRAM_NO_PATH, "/absent/env, which"},
        {"#!snake\n", PROGRAM_NO_PATH, "./snake, which"},
        {"#!/bin/sh\r\n", PROGRAM_WRONG, "carriage return"},
        {"#!/usr/bin/env snake\r\n", PROGRAM_WRONG, "dos2unix ./s"},
        {"#!/bin/sh -e\r\n", PROGRAM_DOUBTFUL, "carriage return"},
        {"\ufeff#!/bin/sh\n", PROGRAM_DOUBTFUL, "byte-order mark"},
    };

    put_script("first/snake", "");
    EACH (script, scripts, ARRAY_SIZE(scripts)) {
        put_script("s", script->content);
        expect_state("./s", script->state, script->words);
    }
}

TEST(only_what_is_missing_may_come_later)
{
    struct cli cli = {.pool = scratch};

    put_file("plain", "");
    assert_int_equal(program_check(&cli, "no-such-program", false), -ENOENT);
    assert_non_null(strstr(cli.error.text, "--after=ID"));
    assert_int_equal(program_check(&cli, "no-such-program", true), 0);
    assert_int_equal(program_check(&cli, "./train", true), 0);
    assert_int_equal(program_check(&cli, "./plain", true), -ENOEXEC);
    assert_int_equal(program_check(&cli, "echo hi > out", true), -ENOEXEC);
}

static void put_ticket(const char *id, uid_t uid, enum grant_kind kind)
{
    struct text body = {.pool = scratch};

    row_write(&body, &ticket_row,
              &(struct ticket){.id = id, .uid = uid, .user = "u", .kind = kind});
    put_file(format("state/queue/%s", id), record_seal(&body));
}

TEST(earlier_runs_are_the_users_own_submitted_ones)
{
    struct store store = {scratch, "state"};

    assert_false(user_has_runs(&store, 1001));
    put_ticket("L2", 1002, GRANT_SUBMIT);
    put_ticket("L3", 1001, GRANT_RESERVATION);
    assert_false(user_has_runs(&store, 1001));
    put_ticket("L1", 1001, GRANT_SUBMIT);
    assert_true(user_has_runs(&store, 1001));
}
