/* What a starting job has, from its prolog's GPUs and one `scontrol show job`. */
#include "tests/unit/support.h"

#include "launcher/allocate/allocate.h"
#include "launcher/scheduler/slurm_request.h"

#define LISTING(head, sharing, tail) \
    "JobId=" head "\n   Requeue=1 Restarts=1\n   StartTime=100 EndTime=200\n" \
    "   ReqNodeList=(null)\n   NodeList=n[1-2]\n   OverSubscribe=" sharing " Contiguous=0\n" \
    "   " tail "\n\n"
#define JOB(tail) LISTING("7 JobName=x", "OK", tail)
#define TASK(id, task, tail) LISTING(id " ArrayJobId=7 ArrayTaskId=" task " JobName=x", "OK", tail)

static const char *request(const char *output)
{
    struct job job;

    if (!scontrol_parse_request(scratch, output, "7", &job))
        return "unsure";
    if (!job.run && !job.start && !job.end && !job.hosts)
        return format("only %s [%s]", or_else(job.name, job.id), job.request);
    assert_true(job.run == 2 && job.start == 100 && job.end == 200);
    expect(job.hosts, "n[1-2]");
    return format("%s [%s]%s", or_else(job.name, job.id), or_else(job.request, "?"),
                  job.exclusive ? " exclusive" : "");
}

TEST(requests_as_each_release_prints_them)
{
    static const struct example examples[] = {
        {JOB(""), "7 []"},
        {JOB("TresPerNode=gres:gpu:a100:2,gres:tape:1"), "7 [gpu:a100:2,tape:1]"},
        {JOB("TresPerNode=gres/shard:3"), "7 [shard:3]"},
        {JOB("TresPerTask=cpu=2,gres/gpu=1"), "7 [gpu:1]"},
        {JOB("TresPerTask=gres/shard=1"), "7 [?]"},
        {LISTING("7 JobName=x", "NO", ""), "7 [] exclusive"},
        {LISTING("7 JobName=x", "NO Exclusive=NO", ""), "7 []"},
        {LISTING("7 JobName=x", "NO Exclusive=NODE", ""), "7 [] exclusive"},
        {TASK("8", "0", "TresPerNode=gres/gpu") TASK("7", "1", "TresPerNode=gres/gpu"),
         "only 7_1 [gpu]"},
        {LISTING("7 HetJobId=7 JobName=x", "OK", ""), "unsure"},
        {LISTING("8 JobName=x", "OK", ""), "unsure"},
        {"", "unsure"},
    };
    expect_each(request, examples);
}

TEST(a_job_cannot_forge_its_request)
{
    static const struct example examples[] = {
        {LISTING("7 JobName=x TresPerNode=gres/shard:1", "OK", "TresPerNode=gres/gpu"), "unsure"},
        {LISTING("7 JobName=x OverSubscribe=OK", "NO", ""), "unsure"},
        {JOB("Comment= EndTime=300"), "unsure"},
        {JOB("Comment=") TASK("8", "0", "TresPerNode=gres/gpu:2"), "unsure"},
        {JOB("Comment=") JOB(""), "unsure"},
        {JOB("") LISTING("0", "OK", ""), "only 7 []"}, /* the first part may be its name */
    };
    expect_each(request, examples);
}

/* Takes "PROLOG'S_GPUS REQUEST". */
static const char *holdings(const char *text)
{
    struct inventory inventory =
        inventory_of("Name=gpu Type=a File=/d[0-1]\nName=gpu Type=b File=/d2\nName=shard Count=12\n"
                     "Name=nic File=/n[0-1]\nName=tape Count=4",
                     "pu:1");
    struct strv words = split(scratch, text, " ");
    struct idset gpus = ids(streq(words.at[0], "-") ? "" : words.at[0]);
    struct job job = {.request = words.n > 1 ? words.at[1] : ""};
    struct grant grant = {0};

    assert_false(slurm_prolog_tells_all(&inventory));
    EACH_ID (index, &gpus)
        grant_take(scratch, &grant, gres_list_find(&inventory.gres, "gpu", index), 1);
    return slurm_take_request(scratch, &inventory, &job, &grant)
               ? gres_text(grant.gres, grant.n_gres)
               : "unsure";
}

TEST(the_prolog_and_the_request_together)
{
    static const struct example examples[] = {
        {"-", ""},
        {"0-1 gpu:2", "gpu0:a=/d0 gpu1:a=/d1"},
        {"1 shard:3,tape:2", "shard1:a*3=/d1 tape*2"},
        {"0-1 shard:6", "unsure"},
        {"2 gpu:a:1,gpu:b:1", "unsure"},
        {"0 gpu,nic:1", "unsure"},
        {"- gpu:1", "unsure"},
        {"0", "unsure"},
    };
    expect_each(holdings, examples);
}

TEST(a_node_of_like_gpus_needs_no_request)
{
    struct inventory inventory = inventory_of("Name=gpu Type=a File=/d[0-3]", "pu:1");
    assert_true(slurm_prolog_tells_all(&inventory));
}
