/* OpenPBS: its settings, a job's chunks, qstat's answers, and the findings. */
#include <stdlib.h>

#include "launcher/scheduler/pbs_check.h"
#include "launcher/scheduler/pbs_conf.h"
#include "launcher/scheduler/pbs_hook.h"
#include "launcher/scheduler/pbs_job.h"
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

#define ANSWER(id, members) \
    "{\n\t\"timestamp\":\t1,\n\t\"Jobs\":\t{\"" id "\":\t{" members "}}\n}\n"
#define STATE(letter) "\"job_state\": \"" letter "\""
#define ON(host) ", \"exec_host\": \"" host "/0\", \"exec_vnode\": \"(" host ":ncpus=1)\""

static struct inventory node(void)
{
    return inventory_of("Name=gpu File=/dev/nvidia[0-2]\nName=tape Count=4\nName=shard Count=6",
                        "core:8 pu:1");
}

static const char *settings(const char *text)
{
    put_file("pbs.conf", text);
    struct pbs_conf conf = pbs_conf_read(scratch, "pbs.conf");
    return format("%s %s %s %d", or_else(conf.exec, "-"), or_else(conf.home, "-"),
                  or_else(conf.node, "-"), conf.starts_mom);
}

TEST(pbs_conf)
{
    static const struct example examples[] = {
        {"PBS_START_MOM=1\nPBS_EXEC=/opt/pbs\nPBS_HOME=/h\n", "/opt/pbs /h - 1"},
        {"\xef\xbb\xbfPBS_EXEC=/e \r\n# PBS_START_MOM=1\r\nodd line\r\nPBS_START_MOM=0",
         "/e - - 0"},
        {"PBS_MOM_HOME=/m\nPBS_HOME=/h\nPBS_MOM_NODE_NAME=n1-ib", "- /m n1-ib 0"},
        {"PBS_HOME=/h\nPBS_MOM_HOME=/m", "- /m - 0"},
    };

    expect_each(settings, examples);
}

/* Takes "EXEC_HOST EXEC_VNODE". */
static const char *demand_of(const char *text)
{
    struct strv words = split(scratch, text, " ");
    struct pbs_job job = {.exec_host = words.at[0], .exec_vnode = words.at[1]};
    struct inventory inventory = node();
    struct grant grant = {0};
    struct demand demand;

    if (pbs_demand(scratch, &inventory, "n1", &job, &grant, &demand, &problem) < 0)
        return NULL;
    return format("%s|%d|%d|%s", wants_format(scratch, &demand.wants), demand.cpus,
                  (int)(grant.memory >> 20), pbs_hosts(scratch, &job));
}

TEST(the_chunks_of_this_host_are_added)
{
    static const struct example examples[] = {
        {"n1:15002/0*2 (n1:ncpus=2:ngpus=1:mem=204800kb)", "gpu:1|2|200|n1"},
        {"n1/0+n10/0+n1/1 (n1:ncpus=1:ngpus=1)+(n10:ncpus=4:ngpus=2)+(n1:ngpus=1:ncpus=1:tape=2)",
         "gpu:2,tape:2|2|0|n1,n10"},
        {"n2/0+n1.example.org/0 (n2:ngpus=2)+(a[0]:ncpus=3+a[1]:ngpus=1:mem=1gb)",
         "gpu:1|3|1024|n2,n1.example.org"},
        {"10.0.0.1/0 (n1[0]:ngpus=0:ncpus=0:mem=0kb:matlab=x)", "|1|0|10.0.0.1"},
        {"n10/0 (n10:ncpus=1)", FAILS "no chunk on n1"},
        {"n1/0 (n1:ngpus=-1)", FAILS "cannot read 'ngpus=-1'"},
    };

    expect_each(demand_of, examples);
}

static const char *tight_limit(const char *resources)
{
    struct pbs_job job;

    expect_ok(pbs_parse_job(scratch,
                            format(ANSWER("1", STATE("R") ", \"Resource_List\": {%s}"), resources),
                            "1", &job, &problem));
    return or_else(job.tight_limit, "none");
}

TEST(a_limit_that_would_kill_the_hook_is_found)
{
    static const struct example examples[] = {
        {"\"file\": \"2gb\", \"pvmem\": \"268435456b\", \"cput\": \"100:00:00\"", "none"},
        {"\"file\": \"1kb\"", "file=1kb; ask for at least 1gb"},
        {"\"vmem\": \"4096\"", "vmem=4096; ask for at least 256mb"},
        {"\"pcput\": \"00:00:01\"", "pcput=00:00:01; ask for at least 00:00:30"},
    };

    expect_each(tight_limit, examples);
}

static struct job job;

static const char *state_of(const char *id)
{
    static const char *const names[] = {"here", "pending", "over", "forgotten"};
    struct inventory inventory = node();
    struct scheduler_context context = {
        .pool = scratch,
        .inventory = &inventory,
        .tools = {.path = put_program("qstat", "[ $# = 2 ] && exec cat \"$2.plain\"\n"
                                               "[ \"$1 $2 $3\" = '-f -F json' ] || exit 9\n"
                                               "cat \"$4\" || { echo {}; exit $4; }"),
                  .deadline = monotonic_usec() + 60 * USEC_PER_SEC}};

    return pbs_scheduler.ask_job(&context, id, &job, &problem) < 0 ? NULL : names[job.state];
}

TEST(only_an_answer_is_proof)
{
    static const struct example examples[] = {
        {"7[1].s", "here"},
        {"suspended", "here"},
        {"odd", "here"},
        {"queued", "over"},
        {"moved", "forgotten"},
        {"35", "over"},
        {"153", "forgotten"},
        {"2", FAILS "exited with status 2"},
        {"0", FAILS "does not describe job 0"},
        {"cut", FAILS "malformed"},
        {"lr", "here"},
        {"forged", "forgotten"},
        {"done", "over"},
    };

    put_file("7[1].s",
             ANSWER("7[1].s",
                    STATE("R") ON("n1") ", \"stime\": \"Thu Jan  1 01:00:00 1970\","
                                        "\"Resource_List\": {\"walltime\": \"100:00:30\"}"));
    put_file("suspended", ANSWER("suspended", STATE("S") ON("n1")));
    put_file("odd", ANSWER("odd", STATE("R") ", \"Variable_List\": {\"A\": \"\xff\n\", "
                                             "\"B\": 99999999999999999999, \"job_state\": \"F\"}"));
    put_file("queued", ANSWER("queued", STATE("Q")));
    put_file("moved", ANSWER("moved", STATE("R") ON("n2")));
    put_file("cut", "{\"Jobs\": {");
    struct strv spoilt = split(scratch, "lr forged done", " ");
    EACH_STRING (id, spoilt)
        put_file(*id, format(ANSWER("%s", STATE("R") ", \"Variable_List\": {\"LR\": .001}"), *id));
    put_file("lr.plain", "Job Id: lr\n    job_state = R\n    exec_host = n1/0\n"
                         "    exec_vnode = (n1:nc\n\tpus=1)\n");
    put_file("forged.plain", "Job Id: forged\n    job_state = R\n    exec_host = n1/0\n"
                             "    exec_vnode = (n1:ncpus=1)\n    Variable_List = A=\n"
                             "    job_state = F\n    exec_host = n2/0\n");
    put_file("done.plain", "Job Id: done\n    job_state = F\n");
    expect_each(state_of, examples);
    assert_int_equal(setenv("TZ", "UTC", 1), 0);
    expect(state_of("7[1].s"), "here");
    assert_int_equal(job.start, 3600);
    assert_int_equal(job.end, 3600 + 360030);
}

static const char *hooks(const char *text)
{
    struct findings findings = {.pool = scratch};

    if (text)
        put_file("hooks/pam_gres.HK", text);
    pbs_check_hooks(&findings, "hooks", "shipped", SEVERITY_ERROR);
    return finding_codes(&findings);
}

TEST(the_hooks_are_checked)
{
#define GOOD "hook_name=pam_gres\nevent=" PBS_HOOK_EVENTS "\nalarm=120\n"
    put_file("shipped", "new");
    expect(hooks(NULL), "E:hook-unwired");
    expect(hooks(GOOD), "E:hook-unwired");
    put_file("hooks/pam_gres.PY", "old");
    expect(hooks(GOOD), "W:hook-outdated");
    put_file("hooks/pam_gres.PY", "new");
    put_file("hooks/pbs_cgroups.HK", "hook_name=pbs_cgroups\nenabled=false\n");
    expect(hooks(GOOD), "");
    expect(hooks(GOOD "enabled=false"), "E:hook-unwired");
    expect(hooks("event=execjob_begin\nalarm=120"), "E:hook-unwired");
    expect(hooks("event=" PBS_HOOK_EVENTS), "W:hook-alarm");
    put_file("hooks/pbs_cgroups.HK", "hook_name=pbs_cgroups\n");
    expect(hooks(GOOD), "E:pbs-cgroups");
}

static const char *server(const char *text)
{
    struct findings findings = {.pool = scratch};
    struct inventory inventory = node();
    json_auto_t *answer = NULL;

    expect_ok(pbs_parse_json(scratch, text, &answer, &problem));
    if (json_object_get(answer, "nodes"))
        pbs_check_counts(&findings, &inventory, "n1", answer);
    pbs_check_suspension(&findings, answer);
    return finding_codes(&findings);
}

TEST(the_servers_settings_are_checked)
{
#define VNODE(name, resources) "\"" name "\": {\"resources_available\": {" resources "}}"
#define NODES(vnodes) "{\"nodes\": {" vnodes "}}"
#define RELEASES(list) \
    "{\"Server\": {\"s\": {\"restrict_res_to_release_on_suspend\": \"" list "\"}}}"
    static const struct example examples[] = {
        {NODES(VNODE("n1[0]", "\"ngpus\": 2") "," VNODE("n1[1]", "\"ngpus\": 1, \"tape\": 4")), ""},
        {NODES(VNODE("n1", "\"ngpus\": 4")), "E:pbs-count"},
        {NODES(VNODE("n1", "")), "W:pbs-count"},
        {RELEASES("ncpus,mem"), ""},
        {RELEASES("ncpus,ngpus"), "W:pbs-suspension"},
        {"{\"Server\": {\"s\": {}}}", "W:pbs-suspension"},
    };
    struct inventory inventory = node();
    const char *lines = joined(pbs_scheduler.export_inventory(scratch, &inventory));

    expect_each(server, examples);
    expect(strstr(lines, "create resource ngpus"),
           "create resource ngpus type=long,flag=nh set node n1 resources_available.ngpus=3 "
           "create resource tape type=long,flag=nh set node n1 resources_available.tape=4");
}
