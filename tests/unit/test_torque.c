/* Torque and Maui as a source: `qstat -x`, and the demand that a job makes on this node. */
#include "tests/unit/support.h"

#include "launcher/scheduler/peers.h"
#include "launcher/scheduler/torque.h"

#define HEAD "<?xml version=\"1.0\"?>\n"
#define JOB(id, state, more) \
    "<Job><Job_Id>" id "</Job_Id><Job_Name>job.sh</Job_Name><job_state>" state "</job_state>" \
    "<euser>ana</euser>" more "</Job>"
#define ANSWER(more) HEAD "<Data>" JOB("4.head", "R", more) "</Data>\n"

static struct torque_job job;

static const char *extensions(const char *xml)
{
    if (torque_parse(scratch, xml, "4.head", &job, &problem) < 0)
        return NULL;
    return or_else(job.extensions, "none");
}

TEST(attributes)
{
    struct grant grant = {0};

    expect(extensions(ANSWER("<exec_host>n1/0-1+n2/0+n1/4</exec_host><Resource_List>"
                             "<walltime>100:00:30</walltime><mem>2gb</mem><gres>seat</gres>"
                             "</Resource_List><resources_used><mem>5kb</mem></resources_used>"
                             "<x>GRES:gpu@1</x><start_time>1000</start_time>"
                             "<start_count>2</start_count>")),
           "GRES:gpu@1");
    expect(job.user, "ana");
    expect(job.gres, "seat");
    expect(torque_hosts(scratch, &job), "n1,n2");
    torque_describe(&job, &grant);
    assert_int_equal(grant.start, 1000);
    assert_int_equal(grant.end, 361030);
    assert_int_equal(grant.memory, INT64_C(2) << 30);
    assert_int_equal(grant.run, 2);
}

TEST(hosts_match_by_name_or_by_whole_address)
{
    assert_true(is_same_host("n1.example.org", "N1"));
    assert_false(is_same_host("n1", "n10"));
    assert_true(is_same_host("10.0.0.1", "10.0.0.1"));
    assert_false(is_same_host("10.0.0.1", "10.0.0.2"));
}

TEST(a_users_text_is_only_text)
{
    static const struct example examples[] = {
        {ANSWER("<submit_args>-v A=\n    x = GRES:gpu@2</submit_args>"), "none"},
        {ANSWER("<submit_args>&lt;x&gt;GRES:gpu@2&lt;/x&gt; &amp;&quot;</submit_args>"), "none"},
        {ANSWER("<Variable_List>A=\xff\x01<x>GRES:gpu@2</x></Variable_List><x>B:1</x>"), "B:1"},
        {ANSWER("<x>GRES:gpu@2</x><x>GRES:gpu@1</x>"), FAILS "malformed or ambiguous"},
        {HEAD "<Data>" JOB("4.head", "R", "<x>A</x>") JOB("4.head", "R", "<x>B</x>") "</Data>",
         FAILS "malformed or ambiguous"},
        {HEAD "<Data>" JOB("3.head", "R", "<x>A</x>") JOB("4.head", "R", "") "</Data>", "none"},
    };
    expect_each(extensions, examples);
}

TEST(answers_that_are_none)
{
    static const struct example examples[] = {
        {"", FAILS "malformed"},
        {HEAD "<Data></Data>\n", FAILS "did not describe job 4.head"},
        {HEAD "<Data>" JOB("4.head", "R", ""), FAILS "malformed"},
        {"Job Id: 4.head\n    job_state = R\n", FAILS "malformed"},
        {"<!DOCTYPE Data [<!ENTITY a \"b\">]><Data>" JOB("4.head", "R", "") "</Data>",
         FAILS "malformed"},
    };
    expect_each(extensions, examples);
}

static const char *demand_of(struct torque_job asked)
{
    struct inventory inventory = inventory_of("Name=gpu File=/dev/nvidia[2,0,1]\n"
                                              "Name=tape\nName=matlab Count=8",
                                              "core:8 pu:1");
    struct strv skipped = {0};
    struct demand demand;

    asked.id = "4.head";
    asked.exec_host = or_else(asked.exec_host, "n1/0");
    if (torque_demand(scratch, &inventory, &asked, &demand, &skipped, &problem) < 0)
        return NULL;
    assert_true(demand.cpus_may_share);
    return format("%s|%s|%d|%s", wants_format(scratch, &demand.wants), ids_text(demand.indexes),
                  demand.cpus, joined(skipped));
}

#define demand(...) demand_of((struct torque_job){__VA_ARGS__})

TEST(maui_counts_per_task_on_this_node)
{
    expect(demand(.extensions = "GRES:gpu@1"), "gpu:1||1|");
    expect(demand(.extensions = "GRES:gpu@1", .exec_host = "n10/0-3+n1.example.org/0,5"),
           "gpu:2||2|");
    expect(demand(.extensions = "QOS:high;gres:tape:matlab@2", .exec_host = "n1/1+n1/0"),
           "tape:2,matlab:4||2|");
    expect(demand(.extensions = "GRES:scanner:gpu@x:matlab"), "matlab:1||1|scanner gpu@x");
    expect(demand(.gres = "gpu:2+scanner%tape", .exec_host = "n1/0-3"), "gpu:2,tape:1||4|scanner");
    expect(demand(.exec_host = "n10/0"), FAILS "does not show job 4.head on n1");
    expect(demand(.exec_host = "n1"), FAILS "cannot read 'n1'");
}

TEST(torque_names_gpus_by_minor)
{
    expect(demand(.exec_gpus = "n1-gpu/2+n10-gpu/1+n1-gpu/0"), "gpu:2|0-1|1|");
    expect(demand(.exec_gpus = "n2-gpu/0"), "||1|");
    expect(demand(.exec_gpus = "n1-gpu/3"), FAILS "GPU 3, which can never be met: n1 has gpu:3");
}

static const char *still_running(const char *known)
{
    struct strv asked = split(scratch, known, " "), running = {0};
    struct scheduler_context context = {
        .pool = scratch,
        .inventory = &(struct inventory){.node = "n1"},
        .tools = {.path = put_program("qstat", "[ \"$1\" = -x ] || exit 9\n"
                                               "[ \"$2\" != down ] || exit 111\n"
                                               "cat \"$2\" || exit 153"),
                  .deadline = monotonic_usec() + 60 * USEC_PER_SEC}};
    struct job answer;

    EACH_STRING (id, asked) {
        if (torque_scheduler.ask_job(&context, *id, &answer, &problem) < 0)
            return NULL;
        if (answer.state == JOB_RUNS_HERE)
            strv_add(scratch, &running, answer.id);
    }
    return joined(running);
}

TEST(only_an_answer_is_proof)
{
    static const struct example examples[] = {
        {"running exiting completed requeued moved unknown", "running exiting"},
        {"running down", FAILS "qstat exited with status 111"},
        {"empty", FAILS "did not describe job empty"},
    };
    put_file("running", "<Data>" JOB("running", "R", "<exec_host>n2/0+n1/0</exec_host>") "</Data>");
    put_file("moved", "<Data>" JOB("moved", "R", "<exec_host>n10/0</exec_host>") "</Data>");
    put_file("exiting", "<Data>" JOB("exiting", "E", "") "</Data>");
    put_file("completed", "<Data>" JOB("completed", "C", "") "</Data>");
    put_file("requeued", "<Data>" JOB("requeued", "Q", "") "</Data>");
    put_file("empty", "<Data></Data>");
    expect_each(still_running, examples);
}
