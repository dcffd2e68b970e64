/* What Docker's proxy passes on, changes and refuses. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "launcher/docker/creation.h"
#include "launcher/docker/relay.h"
#include "tests/unit/support.h"

#define FENCED "\"HostConfig\":{\"CgroupParent\":\"user-7.slice\"}"
#define CREATE "POST /v1.45/containers/create?name=a HTTP/1.1\r\nHost: d\r\n"
#define EMPTY_CREATION CREATE "Content-Length: 2\r\n\r\n{}"
#define FENCED_CREATION CREATE "Content-Length: 46\r\n\r\n{" FENCED "}"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nOK"

static int find_slice(void *data, const char **ret, struct error *error)
{
    *ret = streq(data, "exempt") ? NULL : "user-7.slice";
    return streq(data, "broken") ? fail(error, EIO, "gresd is \"down\"") : 0;
}

static int place(void *data, const char *container, struct error *error)
{
    return streq(data, "broken") ? fail(error, EIO, "%s is too late", container) : 0;
}

static bool is_being_ended(void *data, const char *container)
{
    (void)data;
    return streq(container, "ending");
}

/* Docker answers each time that the proxy waits for it. A '|' in the result marks that. */
static const char *play(const char *who, const char *requests, const char *response, size_t piece)
{
    struct conversation talk = {find_slice, place, is_being_ended,
                                .data = pool_strdup(scratch, who)};
    struct text sent = {.pool = scratch};
    struct bytes input = {requests, 0}, output;

    conversation_start(&talk);
    while (*input.at && !talk.refusal) {
        if (!conversation_listens(&talk)) {
            text_add(&sent, "|");
            for (const char *byte = response; *byte; byte++)
                assert_true(conversation_see_response(&talk, (struct bytes){byte, 1}));
            if (!conversation_listens(&talk))
                break;
        }
        input.length = strnlen(input.at, piece);
        if (conversation_take_request(&talk, &input, &output))
            text_add_bytes(&sent, output.at, output.length);
    }
    if (talk.refusal)
        error_set(&problem, "%s", talk.refusal);
    const char *result = talk.refusal ? NULL : text_get(&sent);
    conversation_free(&talk);
    return result;
}

/* However the bytes arrive. */
#define expect_play(who, requests, response, expected) \
    for (size_t piece = 1; piece < 1000; piece = piece * 3 + 1) \
    expect(play(who, requests, response, piece), expected)

static const char *rewritten(const char *json)
{
    struct text body = {.pool = scratch};
    const char *result;

    text_add(&body, "%s", json);
    return creation_rewrite(&body, "user-7.slice", &result, &problem) < 0 ? NULL : result;
}

TEST(a_creation_gets_the_slice_and_keeps_all_else)
{
    static const struct example examples[] = {
        {"{}\n", "{" FENCED "}"},
        {"{\"HostConfig\":null,\"Cmd\":[\"a\\u0000\xc3\xa9\"]}",
         "{\"Cmd\":[\"a\\u0000\xc3\xa9\"]," FENCED "}"},
        {"{\"hostconfig\":{\"cgroupPARENT\":\"\",\"Memory\":9007199254740993}}",
         "{\"HostConfig\":{\"Memory\":9007199254740993,\"CgroupParent\":\"user-7.slice\"}}"},
        {"{" FENCED "}", "{" FENCED "}"},
        {"{\"HostConfig\":{\"CgroupParent\":\"user-7-docker1.slice\"}}", "{" FENCED "}"},
        {"{\"HostConfig\":{\"CgroupParent\":\"user-77.slice\"}}", FAILS "user-7.slice; leave out"},
        {"{\"HostConfig\":{\"CgroupParent\":\"system.slice\"}}", FAILS "leave out --cgroup-parent"},
        {"{\"HostConfig\":{},\"hostConfig\":{}}", FAILS "HostConfig twice"},
        {"{\"HostConfig\":{},\"HostConfig\":{}}", FAILS "duplicate"},
        {"{\"HostConfig\":[]}", FAILS "not an object"},
        {"[]", FAILS "not a JSON object"},
        {"{}{}", FAILS "not a JSON object"},
        {"", FAILS "not a JSON object"},
    };

    expect_each(rewritten, examples);
}

TEST(a_creation_is_found_in_each_form)
{
    expect_play("user", EMPTY_CREATION, OK, FENCED_CREATION);
    expect_play("user",
                CREATE "transfer-encoding: chunked\r\nExpect: 100-continue\r\n\r\n"
                       "1\r\n{\r\n1\r\n}\r\n0\r\nLate: 1\r\n\r\n",
                OK, FENCED_CREATION);
    expect_play(
        "user", "POST http://d/containers/%63reate HTTP/1.0\r\nA:\r\nContent-Length: 2\r\n\r\n{}",
        OK,
        "POST http://d/containers/%63reate HTTP/1.0\r\nA: \r\nContent-Length: 46\r\n\r\n{" FENCED
        "}");
}

/* llhttp can be made to take one, but then also ends a request where Docker does not. */
TEST(a_bare_newline_is_fenced_or_refused)
{
    const char *creation = CREATE "Content-Length: 2\n\n{}";

#ifdef WITH_LLHTTP
    expect_play("user", creation, OK, FAILS "not HTTP");
#else
    expect_play("user", creation, OK, FENCED_CREATION);
#endif
}

TEST(a_kept_connection_is_followed_past_each_kind_of_answer)
{
#define GET "GET /containers/create HTTP/1.1\r\n\r\n"
#define HEAD "HEAD /_ping HTTP/1.1\r\n\r\n"
#define UPLOAD "PUT /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n"
#define ATTACH "POST /attach HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n"
    expect_play("user", GET EMPTY_CREATION EMPTY_CREATION, OK,
                GET "|" FENCED_CREATION "|" FENCED_CREATION);
    expect_play("user", HEAD EMPTY_CREATION, "HTTP/1.1 200 OK\r\n\r\n", HEAD "|" FENCED_CREATION);
    expect_play("user", GET EMPTY_CREATION, "HTTP/1.1 204 No Content\r\n\r\n",
                GET "|" FENCED_CREATION);
    expect_play("user", UPLOAD EMPTY_CREATION, "HTTP/1.1 100 Continue\r\n\r\n" OK,
                UPLOAD "|" FENCED_CREATION);
    expect_play("user", UPLOAD EMPTY_CREATION, "HTTP/1.1 100 Continue\r\n\r\n", UPLOAD "|");
    /* Only Docker's answer makes a tunnel. */
    expect_play("user", ATTACH EMPTY_CREATION,
                "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", ATTACH "|" FENCED_CREATION);
    expect_play("user", ATTACH "\x01 typed", "HTTP/1.1 101 UPGRADED\r\nUpgrade: tcp\r\n\r\n\x02",
                ATTACH "|\x01 typed");
    expect_play("user", ATTACH "\x01 typed", "HTTP/1.1 200 OK\r\n\r\n\x02", ATTACH "|\x01 typed");
}

TEST(what_cannot_be_fenced_is_refused)
{
    expect_play("broken", EMPTY_CREATION, OK, FAILS "be fenced: gresd is \\\"down\\\"");
    expect_play("broken", GET, OK, GET);
    expect_play("user", CREATE "Content-Length: 1\r\n\r\n{", OK, FAILS "400 Bad Request");
    expect_play("exempt", CREATE "Content-Length: 1\r\n\r\n{", OK,
                CREATE "Content-Length: 1\r\n\r\n{");
    expect_play("user", CREATE "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n{}", OK,
                FAILS "not HTTP");
    expect_play("user", CREATE "Content-Length: 4194305\r\n\r\n", OK, FAILS "limit of 4 MiB");
    expect(play("user", format(CREATE "Transfer-Encoding: chunked\r\n\r\nffffff\r\n%5000000s", ""),
                OK, 65536),
           FAILS "limit of 4 MiB");
    expect(play("user", format("GET / HTTP/1.1\r\nA: %0100000d", 0), OK, 4096),
           FAILS "limit of 80 KiB");
}

TEST(http2_is_refused_by_name_and_grpc_passes_by_its_upgrade)
{
#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define GRPC "POST /grpc HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n"
    expect_play("user", PREFACE, OK, FAILS "does not pass HTTP/2");
    expect_play("user", GET PREFACE, OK, FAILS "505 HTTP Version Not Supported");
    expect_play("user", GRPC PREFACE, OK, FAILS "does not pass HTTP/2");
    expect_play("user", GRPC PREFACE,
                "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
                GRPC "|" PREFACE);
    expect_play("user", "PUT /PRI HTTP/1.1\r\nContent-Length: 3\r\n\r\nPRI", OK,
                "PUT /PRI HTTP/1.1\r\nContent-Length: 3\r\n\r\nPRI");
}

static size_t drain(int fd)
{
    char buffer[4096];
    size_t total = 0;

    for (ssize_t length; (length = read(fd, buffer, sizeof(buffer))) > 0;)
        total += (size_t)length;
    return total;
}

/* Docker writes all before it reads, which blocks a relay that waits for either direction. */
TEST(the_relay_is_full_duplex_and_passes_the_end_of_input)
{
    enum { SIZE = 4 << 20 };
    const char *block = pool_alloc(scratch, SIZE, 1);
    int client[2], daemon[2], status;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, client), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, daemon), 0);
    if (fork() == 0) {
        (void)close(daemon[1]);
        relay(client[1], daemon[0], &(struct conversation){.tunnel = true});
        _exit(0);
    }
    (void)close(client[1]);
    if (fork() == 0)
        _exit(write(daemon[1], block, SIZE) != SIZE || drain(daemon[1]) != SIZE ||
              write(daemon[1], "!", 1) != 1);
    (void)close(daemon[1]);
    if (fork() == 0)
        _exit(write(client[0], block, SIZE) != SIZE || shutdown(client[0], SHUT_WR) < 0);
    assert_int_equal(drain(client[0]), SIZE + 1);
    while (wait(&status) > 0)
        assert_int_equal(status, 0);
}

#define POST(path) "POST /v1.45/containers/" path " HTTP/1.1\r\nContent-Length: 0\r\n\r\n"

TEST(a_start_passes_once_the_container_has_its_place)
{
    expect_play("alice", POST("box/start"), OK, POST("box/start"));
    expect_play("broken", POST("box/restart?t=1"), OK, FAILS "not started: box is too late");
    expect_play("broken", POST("box/pause"), OK, POST("box/pause"));
}

TEST(a_container_whose_lease_ends_gets_no_sigterm_from_its_client)
{
    expect_play("alice", POST("ending/kill?signal=TERM"), OK,
                POST("ending/kill?signal=SIGCONT&t=-1"));
    expect_play("alice", POST("ending/stop?t=10"), OK, POST("ending/stop?signal=SIGCONT&t=-1"));
    expect_play("alice", POST("ending/kill?signal=KILL"), OK, POST("ending/kill?signal=KILL"));
    expect_play("alice", POST("box/kill?signal=TERM"), OK, POST("box/kill?signal=TERM"));
}
