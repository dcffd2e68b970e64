/* Slurm as a source: what squeue and scontrol print, and how they are asked. */
#include "tests/unit/support.h"

#include "launcher/allocate/allocate.h"
#include "launcher/scheduler/slurm_cgroup.h"
#include "launcher/scheduler/slurm_parse.h"

#define GRES_CONF \
    "Name=gpu Type=a File=/d[0-2]\nName=gpu Type=3090 File=/d3\nName=shard Count=16\n" \
    "Name=fpga File=/f\nName=seat Type=1 Count=4\nName=seat Type=2 Count=4"
#define THREADS_APART "pack:2 core:4 pu:2(indexes=2*8:1*2)"

static const char *jobs_text(const struct jobs *jobs)
{
    struct strv each = {0};

    EACH (job, jobs->at, jobs->n)
        strv_add(
            scratch, &each,
            job->state != JOB_RUNS_HERE
                ? format("%s %s", job->id, ARGV("", "pending", "over", "forgotten")[job->state])
                : format("%s=%s uid %u run %d %lld-%lld", job->id, or_else(job->name, job->id),
                         job->uid, job->run, (long long)job->start, (long long)job->end));
    return strv_join(scratch, &each, ", ");
}

static const char *squeue(const char *output)
{
    struct jobs jobs;
    return squeue_parse(scratch, output, "n1", &jobs, &problem) < 0 ? NULL : jobs_text(&jobs);
}

TEST(squeue_lines)
{
    static const struct example examples[] = {
        {"", ""},
        {"7|5_2|1001|RUNNING|2|100|200|n[0-3]|N/A|N/A|None|\n", "7=5_2 uid 1001 run 3 100-200"},
        {"7|7|1|SUSPENDED|0|100|NONE|n1|N/A|N/A|None|\n8|8_[1-9]|1|PENDING|0|N/A|N/A||N/A|N/"
         "A|None|\n",
         "7=7 uid 1 run 1 100-0, 8 pending"},
        {"7|7|1|RUNNING|0|100|31536100|n1|N/A|N/A|None|\n", "7=7 uid 1 run 1 100-0"},
        {"7|7|1|A_NEW_STATE|0|1|2|n1|N/A|N/A|None|\n", "7=7 uid 1 run 1 1-2"},
        {"7|7|1|RUNNING|0|1|2|n10|N/A|N/A|None|\n8|8|1|COMPLETING|0|1|2|n1|N/A|N/A|None|\n"
         "9|9|1|TIMEOUT|0|1|2|n1|N/A|N/A|None|\n",
         "7 over, 8 over, 9 over"},
        {"7|7|1|STAGE_OUT|0|1|2|n1|N/A|N/A|None|\n8|8|1|REQUEUE_HOLD|1|N/A|N/A||N/A|N/A|None|\n",
         "7 over, 8 pending"},
        {"11|10+1|-1294967296|RUNNING|0|1|2|n1|10-11|N/A|None|\n",
         "11=10+1 uid 3000000000 run 1 1-2"},
        {"7|7|1|RUNNING|0|1|2|n1", FAILS "a line that we cannot read"},
        {"7|7|1|RUNNING|0|1|2|n1|N/A|N/A|Non", FAILS "a line that we cannot read"},
        {"7|7|1|CONFIGURING|0|1|2|n1|N/A|N/A|a|b|\n", "7=7 uid 1 run 1 1-2"},
        {"slurm_load_jobs error: Unable to contact\n", FAILS "a line that we cannot read"},
        {"7|7|1|RUNNING|0|1|2|n[1-|N/A|N/A|None|\n", FAILS "bad bracket"},
    };
    expect_each(squeue, examples);
}

TEST(a_heterogeneous_job_has_a_size)
{
    struct jobs jobs;

    expect_ok(squeue_parse(
        scratch,
        "11|10+1|1|RUNNING|0|1|2|n1|10-11,14|N/A|None|\n7|7|1|RUNNING|0|1|2|n1|N/A|N/A|None|\n",
        "n1", &jobs, &problem));
    assert_int_equal(jobs.at[0].components, 3);
    assert_int_equal(jobs.at[1].components, 0);
}

/* Takes "STATE PREEMPT_TIME REASON". */
static const char *cause(const char *text)
{
    struct strv words = split(scratch, text, " ");
    const char *line =
        format("7|7|1|%s|0|100|200|n1|N/A|%s|%s|\n", words.at[0], words.at[1], words.at[2]);
    struct jobs jobs;

    expect_ok(squeue_parse(scratch, line, "n1", &jobs, &problem));
    return or_else(jobs.at->cause, jobs.at->preempted ? "in its grace" : "none");
}

TEST(why_a_job_ends)
{
    static const struct example examples[] = {
        {"COMPLETING N/A None", "none"},
        {"COMPLETING N/A NonZeroExitCode", "none"},
        {"COMPLETING N/A TimeLimit", "the job reached its time limit"},
        {"COMPLETING N/A OutOfMemory", "the job ran out of memory"},
        {"COMPLETING 150 TimeLimit", "the job was preempted"},
        {"CANCELLED N/A None", "the job was cancelled"},
        {"RUNNING 150 None", "in its grace"},
        {"RUNNING 50 None", "none"}, /* in an earlier run */
    };
    expect_each(cause, examples);
}

TEST(a_cancellation_behind_completing)
{
#define LISTING \
    "JobId=17 JobName=x\n JobState=COMPLETING Reason=None ExitCode=0:9\n\n" \
    "JobId=7 JobName=x\n JobState=COMPLETING Reason=%s Dependency=(null)\n Requeue=1 " \
    "ExitCode=%s\n"
#define TEXT(reason, status, runs) \
    scontrol_text_is_cancelled(scratch, format(LISTING, reason, status), "7", runs)
#define JSON(state) \
    scontrol_json_is_cancelled( \
        scratch, format("{\"jobs\": [{\"job_id\": 7, \"job_state\": %s}]}", state), "7")
    assert_true(TEXT("None", "0:15", false));
    assert_true(TEXT("None", "0:0", true));
    assert_false(TEXT("None", "0:0", false));
    assert_false(TEXT("NonZeroExitCode", "1:0", true));
    assert_int_equal(JSON("[\"CANCELLED\", \"COMPLETING\"]"), 1);
    assert_int_equal(JSON("[\"COMPLETED\", \"COMPLETING\"]"), 0);
    assert_int_equal(JSON("\"COMPLETING\""), -EINVAL);
}

static const char *share_text(const struct slurm_share *share)
{
    return format("%s|%s|%lld|%s", ids_text(share->cpu_ids), ids_text(share->cores),
                  (long long)share->memory >> 20, share->gres);
}

static const char *text(const char *output)
{
    struct slurm_share share;
    return scontrol_parse_text(scratch, output, "n1", &share, &problem) < 0 ? NULL
                                                                            : share_text(&share);
}

#define JOB(name, hosts, lines, comment) \
    "JobId=7 JobName=" name "\n   UserId=ana(1001) GroupId=ana(1001)\n" \
    "   ReqNodeList=(null) ExcNodeList=n9\n   NodeList=" hosts "\n   NumNodes=1\n" lines \
    "   MinCPUsNode=1\n   Comment=" comment "\n\n"
#define TRUE_LINE "     Nodes=n1 CPU_IDs=2-3 Mem=512 GRES=\n"
#define FORGED_LINE "Nodes=n1 CPU_IDs=0-15 Mem=0 GRES=gpu:4(IDX:0-3)"

TEST(scontrol_text)
{
    static const struct example examples[] = {
        {JOB("x", "n1", TRUE_LINE, ""), "2-3||512|"},
        {JOB("x", "n[0-1,10]",
             "  Nodes=n10 CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:3)\n"
             "  Nodes=n[0-1] CPU_IDs=0-1,8 Mem=2 GRES=gpu:a:2(IDX:0,2)\n",
             ""),
         "0-1,8||2|gpu:a:2(IDX:0,2)"},
        {"JobId=7 NodeList=n1 Nodes=n1 CPU_IDs=4 Mem=0 GRES_IDX=gpu(IDX:1) MinCPUsNode=1\n",
         "4||0|gpu(IDX:1)"},
        {JOB("x", "(null)", "", ""), FAILS "no allocation on n1"},
        {"", FAILS "no allocation on n1"},
    };
    expect_each(text, examples);
}

TEST(a_job_cannot_forge_its_own_line)
{
    static const struct example examples[] = {
        {JOB("x\n     " FORGED_LINE, "n1", TRUE_LINE, ""), FAILS "ambiguous"},
        {JOB("x " FORGED_LINE, "n1", TRUE_LINE, ""), FAILS "ambiguous"},
        {JOB("x", "n1", TRUE_LINE, "\n\nJobId=7\n " FORGED_LINE), FAILS "ambiguous"},
        /* Requeued or shrunk, so that the forged line is the only one. */
        {JOB("x NodeList=n1 " FORGED_LINE, "", "", ""), FAILS "no allocation"},
        {JOB("x " FORGED_LINE, "n2", " Nodes=n2 CPU_IDs=0 Mem=1 GRES=\n", ""),
         FAILS "no allocation"},
        {JOB("GRES=gpu:4(IDX:0-3) Nodes=n2", "n1", TRUE_LINE, "CPU_IDs=0-15"), "2-3||512|"},
    };
    expect_each(text, examples);
}

TEST(text_that_is_cut_off_anywhere_is_refused)
{
    const char *whole =
        "NodeList=n1\n Nodes=n1 CPU_IDs=10-11 Mem=512 GRES=gpu:1(IDX:1),seat(CNT:1)\n";
    struct text long_list = {.pool = scratch};

    expect(text(whole), "10-11||512|gpu:1(IDX:1),seat(CNT:1)");
    for (size_t length = 0; length < strlen(whole); length++)
        expect(text(pool_strndup(scratch, whole, length)), FAILS "scontrol");

    for (int cpu = 100; long_list.length < 127; cpu += 2)
        text_add(&long_list, "%d,", cpu);
    expect(text(format("Nodes=n1 CPU_IDs=%.127s Mem=1 GRES=\n", long_list.data)), FAILS "cut off");
    expect(text("Nodes=n1 CPU_IDs=1,4- Mem=1 GRES=\n"), FAILS "cut off");
}

static const char *json_node(const char *name, const char *cores, int memory)
{
    struct text sockets = {.pool = scratch};

    for (size_t i = 0; cores[i]; i++)
        text_add(&sockets, "%s{\"index\": %zu, \"status\": [\"%s\"]}",
                 i % 4 ? "," : (i ? "]}, {\"cores\": [" : ""), i % 4,
                 cores[i] == 'x' ? "ALLOCATED" : "UNALLOCATED");
    return format("{\"name\": \"%s\", \"memory\": {\"used\": 0, \"allocated\": %d},"
                  " \"sockets\": [{\"cores\": [%s]}]}",
                  name, memory, sockets.data);
}

static const char *json_job(int id, const char *details, const char *nodes)
{
    return format("{\"job_id\": %d, \"name\": \"\\\"gres_detail\\\": " FORGED_LINE "\","
                  " \"gres_detail\": [%s], \"job_resources\": {\"nodes\": {\"allocation\": [%s]}}}",
                  id, details, nodes);
}

static const char *json(const char *jobs)
{
    struct slurm_share share;
    const char *output = format("{\"jobs\": [%s]}", jobs);

    return scontrol_parse_json(scratch, output, "7", "n1", &share, &problem) < 0
               ? NULL
               : share_text(&share);
}

TEST(scontrol_json)
{
    const char *here = json_node("n1", "...x.x..", 512);
    const char *both = format("%s, %s", json_node("n0", "xx......", 1), here);
    const char *job = json_job(7, "\"gpu:1(IDX:0)\", \"gpu:1(IDX:2)\"", both);

    expect(json(job), "|3,5|512|gpu:1(IDX:2)");
    expect(json(format("%s, %s", json_job(8, "\"gpu:1(IDX:3)\"", here), json_job(7, "", here))),
           "|3,5|512|");
    expect(json(json_job(7, "\"gpu:1(IDX:0)\", null", both)), "|3,5|512|");

    expect(json(json_job(7, "\"gpu:1(IDX:0)\"", both)), FAILS "no allocation on n1");
    expect(json(json_job(7, "", json_node("n10", "x", 1))), FAILS "no allocation on n1");
    expect(json("{\"job_id\": 7, \"gres_detail\": [], \"job_resources\": {\"nodes\": \"n1\"}}"),
           FAILS "a shape that we know");
    expect(json(pool_strndup(scratch, job, strlen(job) - 1)), FAILS "a shape that we know");
}

static const char *take(const char *list)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pu:1");
    struct grant grant = {0};

    if (slurm_take_gres(scratch, &inventory, list, &grant, &problem) < 0)
        return NULL;
    return gres_text(grant.gres, grant.n_gres);
}

TEST(gres_details)
{
    static const struct example examples[] = {
        {"", ""},
        {"(null)", ""},
        {"gpu:a:2(IDX:0,2),fpga:1(IDX:0)", "gpu0:a=/d0 gpu2:a=/d2 fpga0=/f"},
        {"gpu:3090(IDX:3)", "gpu3:3090=/d3"},
        {"seat:2(CNT:3),gpu(IDX:1)", "seat:2*3 gpu1:a=/d1"},
        {"shard:3(IDX:1)", "shard1:a*3=/d1"},
        {"shard:3(0/4,1/4,0/4,2/4)", "shard1:a=/d1 shard3:3090*2=/d3"},
        {"gpu:0(IDX:),elsewhere(CNT:1)", ""},
        {"gpu:1(IDX:4)", FAILS "Slurm gave gpu 4, which this node's files do not have"},
        {"gpu:1(IDX:N/A)", FAILS "names no device"},
        {"gpu:2(IDX:0", FAILS "cut off"},
        {"shard:1(one)", FAILS "cannot read"},
    };
    expect_each(take, examples);
    expect(take(format("gpu:1(IDX:%0127d)", 1)), FAILS "cut off");
}

static const char *take_beside_a_whole_gpu(const char *list)
{
    struct inventory inventory =
        inventory_of("Name=gpu File=/d[0-2]\nName=shard Count=4 File=/d[1-2]", "pu:1");
    struct grant grant = {0};

    expect_ok(slurm_take_gres(scratch, &inventory, list, &grant, &problem));
    return gres_text(grant.gres, grant.n_gres);
}

TEST(shares_are_listed_with_or_without_the_gpus_that_have_none)
{
    expect(take_beside_a_whole_gpu("shard:1(0/0,1/2,0/2)"), "shard1=/d1");
    expect(take_beside_a_whole_gpu("shard:1(1/2,0/2)"), "shard1=/d1");
}

static const char *drain_of(const char *gres)
{
    struct strv words = split(scratch, gres, " ");
    const char *list = " DrainedTRES=cpu(IDX:1)(hot),gres/gpu(IDX:3)(ecc),gres/gpu:a(IDX:0,2)(fan)";

    return or_else(
        scontrol_parse_drain(scratch, list,
                             &(struct gres){.name = words.at[0], .index = words.at[1][0] - '0'}),
        "none");
}

TEST(a_device_that_slurm_has_drained)
{
    static const struct example examples[] = {{"gpu 3", "ecc"},
                                              {"gpu 2", "fan"},
                                              {"shard 0", "fan"},
                                              {"gpu 1", "none"},
                                              {"fpga 0", "none"}};
    expect_each(drain_of, examples);
}

static const char *cpus_for(const char *geometry, const char *cpu_ids, const char *cores)
{
    struct slurm_share share = {.cpu_ids = ids(cpu_ids), .cores = ids(cores)};

    put_file("local/slurm.conf", format("NodeName=n1 %s", geometry));
    struct inventory inventory = inventory_of("", THREADS_APART);
    return ids_text(slurm_share_cpus(&inventory, &share));
}

TEST(slurm_numbers_become_the_kernels)
{
    const char *exact = "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2";

    expect(cpus_for(exact, "2-3,14-15", ""), "1,7,9,15");
    expect(cpus_for(exact, "", "4"), "4,12");
    expect(cpus_for(exact, "16-17", ""), "");
    expect(cpus_for("Sockets=2 CoresPerSocket=4 ThreadsPerCore=1", "2-3", ""), "2-3");
    expect(cpus_for("CPUs=8", "2-3", ""), "2-3");
    expect(cpus_for("CPUs=16", "2-4", ""), "1-2,9");
}

#define SLUID_JOB "/gpu.slice/slurmstepd.scope/s0123456789ABZ"

static void put_job(const char *cgroup, bool populated)
{
    put_file(format("root/sys/fs/cgroup%s/cgroup.events", cgroup),
             format("populated %d\n", populated));
}

static const char *job_of(const char *cgroup)
{
    return or_else(slurm_job_of_cgroup(scratch, "root", cgroup), "none");
}

TEST(jobs_by_their_cgroups)
{
    static const struct example examples[] = {
        {"/system.slice/n1_slurmstepd.scope/job_12/step_0", "12"},
        {SLUID_JOB "/step_0/user/task_0", "41"},
        {"/system.slice/slurmstepd.scope/system", "none"},
        {"/system.slice/slurmstepd.scope/job_12x", "none"},
        {"/user.slice/user-1.slice/user@1.service/slurmstepd.scope/job_12", "none"},
    };
    struct strv listed = {0};

    put_file("root/sys/fs/cgroup" SLUID_JOB "/step_extern/slurm/cgroup.procs", "70\n71\n");
    put_file("root/proc/71/cmdline", "slurmstepd: [41.extern]");
    put_file("root/sys/fs/cgroup" SLUID_JOB "/step_0/user/cgroup.procs", "69\n");
    put_file("root/proc/69/cmdline", "slurmstepd: [666.0]");
    expect_each(job_of, examples);
    expect(job_of(NULL), "none");

    put_job(SLUID_JOB, true);
    put_job("/system.slice/n1_slurmstepd.scope/job_12", true);
    put_job("/system.slice/n1_slurmstepd.scope/job_13", false);
    put_job("/system.slice/n2_slurmstepd.scope/job_14", true);
    put_job("/system.slice/n1_slurmstepd.scope/system", true);
    struct slurm_cgroups cgroups = slurm_cgroups_list(scratch, "root", "n1");
    EACH (cgroup, cgroups.at, cgroups.n)
        strv_add(scratch, &listed, format("%s=%s", cgroup->job, cgroup->path));
    expect(joined(listed), "12=/system.slice/n1_slurmstepd.scope/job_12 41=" SLUID_JOB);
}

TEST(an_extern_step_is_followed_before_it_has_a_task)
{
#define STEP(name) "root/sys/fs/cgroup/job/step_" name "/user"
    assert_null(slurm_freezer(scratch, "root", "/job"));
    put_file(STEP("extern") "/cgroup.freeze", "0");
    expect(slurm_freezer(scratch, "root", "/job"), STEP("extern"));
    assert_null(slurm_step_with_task(scratch, "root", "/job"));

    put_file(STEP("0") "/task_0/cgroup.procs", "");
    put_file(STEP("batch") "/task_0/cgroup.procs", "");
    expect(slurm_freezer(scratch, "root", "/job"), STEP("extern"));
    expect(slurm_step_with_task(scratch, "root", "/job"), STEP("batch"));
}

static struct scheduler_context context_with(const char *program, const char *script)
{
    static struct inventory inventory;
    static const struct slurmd slurmd;

    inventory = inventory_of(GRES_CONF, "core:8 pu:1");
    return (struct scheduler_context){.pool = scratch,
                                      .tools = {.path = put_program(program, script),
                                                .deadline = monotonic_usec() + 60 * USEC_PER_SEC},
                                      .inventory = &inventory,
                                      .slurmd = &slurmd};
}

static const char *ask_about_7(const char *script)
{
    struct scheduler_context context = context_with(
        "squeue", format("case $* in --local*--jobs=7\\ *) %s ;; *) exit 9 ;; esac", script));
    struct job job;

    return slurm_scheduler.ask_job(&context, "7", &job, &problem) < 0
               ? NULL
               : jobs_text(&(struct jobs){&job, 1});
}

TEST(only_an_answer_is_proof)
{
    static const struct example examples[] = {
        {"echo '8|7_1|5|COMPLETED|0|1|2|n1|N/A|N/A|None|'; echo "
         "'7|7_2|5|RUNNING|0|1|2|n1|N/A|N/A|None|'",
         "7=7_2 uid 5 run 1 1-2"},
        {"echo >&2 'slurm_load_jobs error: Invalid job id specified'; exit 1", "7 forgotten"},
        {"true", FAILS "squeue said nothing of job 7"},
        {"echo >&2 'Unable to contact slurm controller'; exit 1", FAILS "Unable to contact"},
        {"printf >&2 'warning\\nerror: cause\\nerror: more\\nfatal: effect'; exit 1",
         FAILS "status 1: error: cause, then fatal: effect"},
    };
    expect_each(ask_about_7, examples);

    struct scheduler_context context = context_with("squeue", "exec sleep 60");
    context.tools.deadline = monotonic_usec() + USEC_PER_SEC / 20;
    expect_error(slurm_scheduler.ask_job(&context, "7", &(struct job){0}, &problem),
                 "did not answer in time");
}

TEST(a_question_about_a_user_never_becomes_one_about_all)
{
    struct scheduler_context context = context_with(
        "squeue",
        "case $* in --local*--user=ana\\ *) echo '7|7|5|RUNNING|0|1|2|n1|N/A|N/A|None|' ;;\n"
        "*) echo >&2 'squeue: error: Invalid user' ;; esac");
    struct jobs jobs;

    expect_ok(slurm_scheduler.ask_user(&context, "ana", &jobs, &problem));
    expect(jobs_text(&jobs), "7=7 uid 5 run 1 1-2");
    expect_error(slurm_scheduler.ask_user(&context, "unknown", &jobs, &problem), "Invalid user");
    expect_ok(slurm_scheduler.ask_user(&context, "root", &jobs, &problem));
}

static const char *complete(const char *json_script)
{
    struct scheduler_context context = context_with(
        "scontrol",
        format("case $* in '--local --json show job 7_2') %s ;; '--local -d show job 7_2')\n"
               "echo 'Nodes=n1 CPU_IDs=1 Mem=2 GRES=gpu:1(IDX:1)' ;; *) exit 9 ;; esac",
               json_script));
    struct job job = {.id = "7", .name = "7_2", .hosts = "n1"};
    struct grant grant = {.id = "7"};

    if (slurm_scheduler.complete(&context, &job, &grant, &problem) < 0)
        return NULL;
    return format("%s %s %lld", gres_text(grant.gres, grant.n_gres), ids_text(grant.cpus),
                  (long long)grant.memory >> 20);
}

TEST(json_is_preferred_and_text_is_the_fallback)
{
    put_file("answer", format("{\"jobs\": [%s]}",
                              json_job(7, "\"gpu:1(IDX:2)\"", json_node("n1", "..xx", 9))));
    expect(complete("cat answer"), "gpu2:a=/d2 2-3 9");
    expect(complete("echo >&2 'unrecognized option'; exit 1"), "gpu1:a=/d1 1 2");
    expect(complete("echo '{\"jobs\": []}'"), "gpu1:a=/d1 1 2");
}

TEST(a_job_that_is_over_keeps_the_gpus_of_its_prolog)
{
    struct scheduler_context context =
        context_with("scontrol", "echo 'Nodes=n1 CPU_IDs=1 Mem=2 GRES='");
    struct job job = {.id = "7", .hosts = "n1", .exclusive = true};
    struct grant with_gpu = {.id = "7", .partial = true}, without = with_gpu;

    grant_take(context.pool, &with_gpu, gres_list_find(&context.inventory->gres, "gpu", 1), 1);
    expect_error(slurm_scheduler.complete(&context, &job, &with_gpu, &problem), "no longer shows");
    expect(gres_text(with_gpu.gres, with_gpu.n_gres), "gpu1:a=/d1");
    expect_ok(slurm_scheduler.complete(&context, &job, &without, &problem));
    expect(ids_text(without.cpus), "1");
}
