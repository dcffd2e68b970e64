/* Reading /proc. */
#include "tests/unit/support.h"

#include "launcher/util/process.h"

#define STAT(name, state, flags, threads) \
    "42 (" name ") " state " 7 42 42 34817 -1 " flags " 1 2 3 4 5 6 7 8 20 0 " threads \
    " 0 98765 0 0"

static const char *parse(const char *stat)
{
    struct process process;

    if (!process_parse(stat, &process))
        return "no";
    return format("%d@%d [%s] parent %d tty %d%s%s", process.id.pid, (int)process.id.started,
                  process.name, process.parent, (int)process.terminal,
                  process.exited ? " exited" : "", process.kernel_thread ? " kernel" : "");
}

TEST(stat_lines)
{
    static const struct example examples[] = {
        {STAT("sh", "S", "0", "1"), "42@98765 [sh] parent 7 tty 34817"},
        {STAT("a) Z 1 (\n", "R", "0", "1"), "42@98765 [a) Z 1 (?] parent 7 tty 34817"},
        {STAT("", "Z", "0", "1"), "42@98765 [] parent 7 tty 34817 exited"},
        {STAT("threads", "Z", "0", "2"), "42@98765 [threads] parent 7 tty 34817"},
        {STAT("kworker", "I", "2129984", "1"), "42@98765 [kworker] parent 7 tty 34817 kernel"},
        {"42 (sh) S 7 42", "no"},
        {"42 (sh) ", "no"},
        {") (", "no"},
        {"", "no"},
    };
    expect_each(parse, examples);
}

TEST(a_reused_pid_is_another_process)
{
    struct process self;
    uid_t uid;
    bool only;

    assert_true(process_read(getpid(), &self) && process_alive(self.id));
    assert_int_equal(self.parent, getppid());
    self.id.started++;
    assert_false(process_alive(self.id));
    assert_true(process_uid(getpid(), &uid, &only) && only && uid == getuid());
}
