/* The child that parses users' text. */
#include "tests/unit/support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "launcher/util/sandbox.h"

#define MUCH ((size_t)64 << 20)

struct said {
    const char *text;
};

static const struct field said_fields[] = {FIELD("Text", struct said, text)};
static const struct row_type said_row = ROW_TYPE("Said", struct said, said_fields);

static pid_t parent;
static int inherited = -1;

/* Returns a negative number if the call fails. The test itself can make each of them. */
static long attempt(const char *what)
{
    if (streq(what, "read a file"))
        return open("file", O_RDONLY | O_CLOEXEC);
    if (streq(what, "create a file"))
        return open("new", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (streq(what, "remove a file"))
        return unlink("doomed");
    if (streq(what, "write"))
        return write(inherited, "x", 1);
    if (streq(what, "map"))
        return mmap(NULL, 1, PROT_WRITE, MAP_SHARED, inherited, 0) == MAP_FAILED ? -1 : 0;
    if (streq(what, "signal"))
        return kill(parent, SIGCONT);
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
}

static int try_call(struct pool *pool, const void *what, struct text *rows, struct error *error)
{
    (void)pool, (void)error;
    row_write(rows, &said_row, &(struct said){attempt(what) < 0 ? strerrorname_np(errno) : "done"});
    return 0;
}

static int act(struct pool *pool, const void *what, struct text *rows, struct error *error)
{
    while (streq(what, "hang"))
        (void)pause();
    if (streq(what, "crash"))
        __builtin_trap();
    if (streq(what, "exit"))
        _exit(3);
    if (streq(what, "stop short"))
        _exit(write(STDOUT_FILENO, "Version=1\nParsed\n", strlen("Version=1\nParsed\n")) < 0);
    if (streq(what, "refuse"))
        return fail(error, ESRCH, "no such job");
    if (streq(what, "allocate"))
        memset(pool_alloc(pool, MUCH, 1), 1, MUCH);
    row_write(rows, &said_row, &(struct said){what});
    return 0;
}

static const char *said_by(sandbox_parser *parse, const char *what)
{
    int64_t patience = streq(what, "hang") ? USEC_PER_SEC / 20 : 60 * USEC_PER_SEC;
    struct record record;
    struct said said;

    if (sandbox_parse(scratch, "it", parse, what, monotonic_usec() + patience, &record, &problem) <
            0 ||
        record_get(&record, &said_row, &said, &problem) < 0)
        return NULL;
    return said.text;
}

static const char *outcome(const char *what)
{
    return said_by(act, what);
}

TEST(a_parser_answers_or_is_an_error)
{
    static const struct example examples[] = {
        {"hang", FAILS "it did not answer in time"},
        {"crash", FAILS "it was killed by signal"},
        {"exit", FAILS "it exited with status 3"},
        {"stop short", FAILS "the record is cut off"},
        {"refuse", FAILS "no such job"},
        {"allocate", "allocate"},
        {"any\nEnd\n# \"bytes\" \\ %00 \xff", "any\nEnd\n# \"bytes\" \\ %00 \xff"},
    };
    expect_each(outcome, examples);
}

TEST(a_parser_does_not_choose_the_errno)
{
    assert_int_equal(sandbox_parse(scratch, "it", act, "refuse",
                                   monotonic_usec() + 60 * USEC_PER_SEC, &(struct record){0},
                                   &problem),
                     -EINVAL);
}

TEST(a_parser_can_do_nothing_else)
{
    static const struct example calls[] = {
        {"read a file", "EPERM"},   {"create a file", "EPERM"}, {"remove a file", "EPERM"},
        {"write", "EPERM"},         {"map", "EBADF"},           {"signal", "EPERM"},
        {"make a socket", "EPERM"},
    };

    put_file("file", "text");
    put_file("doomed", "text");
    AUTO_FD int file = open("file", O_RDWR | O_CLOEXEC);
    inherited = file;
    parent = getpid();
    EACH (call, calls, ARRAY_SIZE(calls)) {
        expect(said_by(try_call, call->input), call->expected);
        assert_true(attempt(call->input) >= 0);
    }
}
