/* `gres status --html`, from files of JSON. */
#include "launcher/show/status_file.h"
#include "tests/unit/support.h"

#define NOW 1800000000
#define BARE "{\"node\":\"n1\",\"gres\":[],\"queue\":[]}"

/* With ' for ". */
static void put_json(const char *path, const char *json)
{
    char *text = pool_strdup(scratch, json);

    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    put_file(path, text);
}

/* What the body says, with a | for each run of tags. */
static const char *words_of(const char *json)
{
    struct text words = {.pool = scratch};
    struct shown_node node;

    put_json("n.json", json);
    expect_ok(status_file_read(scratch, "n.json", &node, &problem));
    const char *page = status_html(scratch, &node, 1, NOW);
    json_decref(node.status);
    struct strv pieces = split(scratch, strstr(page, "<main>"), "<");
    EACH_STRING (piece, pieces) {
        const char *text = strchr(*piece, '>') + 1;
        if (text[strspn(text, " \n")] && !strstr(*piece, " hidden>"))
            text_add(&words, "|%s", text);
    }
    return text_get(&words);
}

static void expect_words(const char *json, const char *part)
{
    const char *words = words_of(json);

    expect(strstr(words, part) ? part : words, part);
}

TEST(a_gpu_has_its_holder_time_load_and_memory)
{
    static const char json[] =
        "{'node':'n1','now':1799999990,'queue':[],'gres':["
        "{'name':'gpu','index':0,'type':'t4','state':'held','free':0,'load':0,"
        "'memory_used':1610612736,'memory_total':17179869184,"
        "'holders':[{'grant':'L1','user':'ana'}]},"
        "{'name':'gpu','index':1,'free':0,'outage':{'state':'drained','reason':'fan'}},"
        "{'name':'gpu','index':2,'free':1,'state':'open'},{'name':'gpu','index':3,'free':1},"
        "{'name':'gpu','index':4,'free':0,'holders':[{'grant':null,'user':null}]}],"
        "'grants':[{'id':'L1','time_left':7200,'note':'thesis','command':'secret'}]}";

    expect_words(json, "|n1|1 of 5 GPUs free|");
    expect_words(json, "|10s before this page was written|gpu 0|t4|held|ana|L1|2h left|thesis|Load|"
                       "0%|Memory|1.5 of 16 GiB|gpu 1|drained|fan|gpu 2|open|gpu 3|free|gpu 4|held|"
                       "other users");
    assert_null(strstr(words_of(json), "secret"));
}

TEST(an_old_state_and_a_nodes_troubles_are_said)
{
    expect_words("{'node':'n1','now':1799990000,'gres':[],'queue':[],'gresd_problem':'gone',"
                 "'driver_problem':'silent'}",
                 "|2h46m before this page was written|out of date|gresd does not answer|gone|"
                 "The GPU driver has a problem|silent|This node has no GPU");
}

TEST(a_long_queue_is_cut_and_an_array_is_one_row)
{
    struct text json = {.pool = scratch};

    text_add(&json, "{'node':'n1','gres':[],'arrays':[{'name':'L1-L30','waiting':29,'held':1}],"
                    "'queue':[{'id':'L1','array':'L1-L30'}");
    for (int i = 2; i <= 200; i++)
        text_add(&json, ",{'id':'L%d'%s}", i, i <= 30 ? ",'array':'L1-L30'" : "");
    text_add(&json, "]}");
    expect_words(text_get(&json), "|Note|L1-L30 (30 runs)|");
    expect_words(text_get(&json), "|its turn|And 121 more.");
    assert_null(strstr(words_of(text_get(&json)), "L80"));
}

TEST(text_stays_text_and_odd_values_do_no_harm)
{
    expect_words("{'node':'<b>\\\"&\\u001b','now':-9223372036854775808,'grants':7,"
                 "'maintenance':{'begin':9223372036854775807,'reason':'x'},"
                 "'gres':[1,null,{'name':[],'holders':[[]],'load':-5}],"
                 "'queue':[0,{'since':-9223372036854775808}],'bookings':[{'end':'x'}]}",
                 "|&#60;b&#62;&#34;&#38;?|");
}

static const char *read_file(const char *content)
{
    struct shown_node node;

    put_file("n.json", content);
    if (status_file_read(scratch, "n.json", &node, &problem) < 0) {
        assert_non_null(strstr(status_html(scratch, &node, 1, NOW), "Nothing is known"));
        return NULL;
    }
    json_decref(node.status);
    return llabs(node.at - time(NULL)) < 600 ? "as old as its file" : "of another time";
}

TEST(a_file_that_does_not_read_is_named_with_the_cause)
{
    static const struct example examples[] = {
        {BARE, "as old as its file"},
        {"\xef\xbb\xbf" BARE "\r\n", "as old as its file"},
        {"{\"node\":\"n1\",\"gres\":[{\"free\":1.0}],\"queue\":[]}", FAILS "whole numbers"},
        {"", FAILS "n.json is empty"},
        {"Welcome!\n" BARE, FAILS "n.json:1: this is not JSON"},
        {"{\n\"node\":", FAILS "n.json:2: this is not JSON"},
        {"{\"node\":\"n1\",\"items\":[]}", FAILS "n.json is not the status of a node"},
    };
    struct shown_node node;

    expect_each(read_file, examples);
    expect_error(status_file_read(scratch, "none", &node, &problem), "cannot read none");
    expect_error(status_file_read(scratch, "/dev/zero", &node, &problem), "is over 64 MiB");
}
