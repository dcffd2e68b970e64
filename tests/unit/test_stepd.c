/* The client for a step daemon's socket, against answers that are written ahead. */
#include "tests/unit/support.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>

#include "pam_gres/confine/stepd.h"

#define V24_11 (42 << 8)
#define V26_05 (45 << 8)
#define SAY(...) say((int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))

static struct stepd stepd = {.fd = -1};
static int far = -1;

static void begin(void)
{
    int ends[2];

    stepd_close(&stepd);
    close_fd(&far);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    stepd = (struct stepd){.fd = ends[0], .patience = patience_start(NULL, USEC_PER_SEC / 20)};
    far = ends[1];
}

static void say(const void *bytes, size_t size)
{
    assert_int_equal(write(far, bytes, size), size);
}

/* As Slurm sends it: with one byte. */
static void say_descriptor(void)
{
    char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    AUTO_FD int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
    assert_int_equal(sendmsg(far, &message, 0), 1);
}

static const char *described(void)
{
    int asked[4];

    if (stepd_describe(scratch, &stepd, &problem) < 0)
        return NULL;
    assert_int_equal(read(far, asked, sizeof(asked)), sizeof(asked));
    return format("request %d: uid %u, display %d %s, %zu namespaces", asked[3], stepd.uid,
                  stepd.display, or_else(stepd.xauthority, "-"), stepd.n_namespaces);
}

TEST(each_release_is_asked_in_its_own_way)
{
    begin();
    SAY(V24_11, 1001, 0, 0, 0);
    expect(described(), "request 26: uid 1001, display 0 -, 0 namespaces");

    begin();
    SAY(V24_11, 1001, 12, 7);
    say("/tmp/x", 7);
    SAY(9);
    say_descriptor();
    expect(described(), "request 26: uid 1001, display 12 /tmp/x, 1 namespaces");

    begin();
    SAY(V26_05, 1001, 0, 0, 2, CLONE_NEWPID);
    say_descriptor();
    SAY(CLONE_NEWNS);
    say_descriptor();
    expect(described(), "request 28: uid 1001, display 0 -, 2 namespaces");

    begin();
    SAY(V26_05 + (1 << 8), 1001, 0, 0, 1, CLONE_NEWIPC);
    say_descriptor();
    expect(described(), "request 28: uid 1001, display 0 -, 1 namespaces");
}

TEST(nonsense_and_silence_are_failures)
{
    static const int answers[][7] = {
        {-1},
        {V24_11, 1001, -1, 0},
        {V24_11, 1001, 1, INT32_MAX},
        {V24_11, 1001, 1, 4, 0x41414141},
        {V24_11, 1001, 0, 0, -1},
        {V24_11, 1001, 0, 0, 9, 0},
        {V26_05, 1001, 0, 0, 9},
        {V26_05, 1001, 0, 0, 1, CLONE_NEWCGROUP},
    };

    EACH (answer, answers, ARRAY_SIZE(answers)) {
        begin();
        say(*answer, sizeof(*answer));
        expect(described(), FAILS "an answer that we do not understand");
    }
    begin();
    SAY(V24_11, 1001);
    expect(described(), FAILS "did not answer in time");
    begin();
    assert_int_equal(shutdown(far, SHUT_RDWR), 0);
    expect(described(), FAILS "Broken pipe");
}

TEST(only_a_running_step_keeps_a_login)
{
    static const int answers[][3] = {{0, 2, 0}, {0, 3, -ESTALE}, {0, 1, -ESTALE}, {-1, 2, -EIO}};

    EACH (answer, answers, ARRAY_SIZE(answers)) {
        begin();
        say(*answer, 2 * sizeof(int));
        assert_int_equal(stepd_adopt(&stepd, 77, &problem), (*answer)[2]);
    }
}

TEST(a_login_that_entered_alone_asks_only_whether_the_step_runs)
{
    int asked[3];

    begin();
    SAY(2, 3);
    expect_ok(stepd_adopt(&stepd, 0, &problem));
    assert_int_equal(read(far, asked, sizeof(asked)), sizeof(int));
    assert_int_equal(asked[0], 5);
    assert_int_equal(stepd_adopt(&stepd, 0, &problem), -ESTALE);
}

TEST(logins_take_turns_at_one_daemon)
{
    begin();
    stepd.pid = 77;
    int first = stepd_await_turn(&stepd, "lock", &problem);

    expect_ok(first);
    expect_error(stepd_await_turn(&stepd, "lock", &problem), "did not answer in time");
    stepd.patience = patience_start(NULL, LONGEST_SILENCE);
    stepd.pid = 78;
    AUTO_FD int other = stepd_await_turn(&stepd, "lock", &problem);
    expect_ok(other);

    close_fd(&first);
    stepd.pid = 77;
    AUTO_FD int next = stepd_await_turn(&stepd, "lock", &problem);
    expect_ok(next);
}
