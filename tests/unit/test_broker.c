/* gresd's decisions: what a request may say, what ends a job, and what becomes of a scope. */
#include <sys/capability.h>

#include "launcher/broker/ending.h"
#include "launcher/broker/jobs.h"
#include "launcher/broker/methods.h"
#include "launcher/broker/upkeep.h"
#include "launcher/sched/narrow.h"
#include "tests/unit/support.h"

#define GRES_CONF \
    "Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-1\n" \
    "Name=gpu Type=tesla File=/dev/nvidia2 Cores=2-3\n" \
    "Name=nic File=/dev/nic0\n"

static int parse_as(uid_t sender, const char *fields)
{
    struct call call;
    return call_parse(scratch, format("Version=1\nCall %s\nEnd\n", fields), sender, &call,
                      &problem);
}

TEST(only_root_speaks_for_others)
{
    static const char *const fields[] = {"User=bob", "Service=sshd", "From=::1", "Force=1",
                                         "Kind=login"};

    expect_ok(parse_as(1001, "Gres=gpu Kind=run Id=L1"));
    EACH (field, fields, ARRAY_SIZE(fields)) {
        expect_ok(parse_as(0, *field));
        expect_error(parse_as(1001, *field), "only root");
    }
}

TEST(a_request_has_limits)
{
    expect_ok(parse_as(1001, format("Note=%0*d", NOTE_LIMIT, 0)));
    expect_error(parse_as(1001, format("Note=%0*d", NOTE_LIMIT + 1, 0)), "limit of 200 bytes");
    expect_error(parse_as(0, format("Gres=%0*d", CALL_SIZE_LIMIT, 0)), "limit of 8192 bytes");
    expect_error(parse_as(1001, "Id=../1002/grant.L1"), "not the id");
    expect_error(parse_as(1001, "Time=-5"), "out of range");
    expect_error(parse_as(1001, "Time=9223372036854775807"), "out of range");
}

TEST(only_a_newer_answer_proves_a_job_over)
{
    struct grant grant = {.id = "7", .recorded = 100, .run = 1};
    struct job job = {.id = "7", .run = 1};
    struct jobs listed = {&job, 1}, empty = {0};

    assert_null(job_proven_over(&grant, &listed, 200));
    assert_null(job_proven_over(&grant, &empty, 50));
    assert_string_equal(job_proven_over(&grant, &empty, 200), "the job is over");

    job.run = 2;
    assert_string_equal(job_proven_over(&grant, &listed, 200), "the job was requeued");
    grant.run = 0; /* only its prolog has spoken, and that may have been for this run */
    assert_null(job_proven_over(&grant, &listed, 200));
    job.pending = true;
    assert_non_null(job_proven_over(&grant, &listed, 200));
}

TEST(a_login_stays_only_with_a_reason)
{
    struct scope login = {.grants = split(scratch, "7", ",")}, staying = login, command = login;

    staying.stays = command.stays = command.command = true;
    assert_int_equal(scope_fate(&login, "8", false), FATE_UNTOUCHED);
    assert_int_equal(scope_fate(&login, "7", false), FATE_STOPPED);
    assert_int_equal(scope_fate(&login, "7", true), FATE_NARROWED);
    assert_int_equal(scope_fate(&staying, "7", false), FATE_NARROWED);
    assert_int_equal(scope_fate(&command, "7", true), FATE_STOPPED);
}

static struct grant grant_of(const struct inventory *inventory, const char *id,
                             const char *positions, const char *cpus)
{
    struct grant grant = {.id = id, .state = GRANT_ACTIVE, .cpus = ids(cpus), .memory = 1 << 30};
    struct idset taken = ids(positions);

    EACH_ID (position, &taken)
        grant_take(scratch, &grant, &inventory->gres.at[position], 1);
    return grant;
}

TEST(a_scope_keeps_its_other_grants)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant grants[] = {grant_of(&inventory, "7", "0", "0-1"),
                             grant_of(&inventory, "8", "2", "4-5")};
    struct holdings holdings = {.grants = grants, .n_grants = 2};
    struct scope scope = {
        .grants = split(scratch, "7,8", ","), .cpus = ids("0-1,4-5"), .memory = 5};

    scope_narrow(scratch, &scope, "7", &holdings);
    expect(format("%s %s %s", joined(scope.grants), joined(scope.files), ids_text(scope.cpus)),
           "8 /dev/nvidia2 4-5");
    scope_narrow(scratch, &scope, "8", &holdings);
    assert_true(!scope.grants.n && !scope.files.n && idset_empty(&scope.cpus));
    assert_int_equal(scope.memory, 5);
}

TEST(a_later_grant_with_the_same_id_is_not_the_one_known)
{
    struct store store = {scratch, "state"};
    struct grant known = {.id = "7", .user = "alice", .recorded = 1}, later = known, now;

    put_file("state/users/0/choice", "");
    later.recorded = 2;
    assert_int_equal(store_reload_grant(&store, &known, &now, &problem), -ENOENT);
    expect_ok(store_save_grant(&store, &later, &problem));
    assert_int_equal(store_reload_grant(&store, &known, &now, &problem), -ENOENT);
    expect_ok(store_reload_grant(&store, &later, &now, &problem));
}

TEST(a_lease_that_was_just_extended_does_not_end)
{
    struct broker broker = {.pool = scratch, .store = {scratch, "state"}};
    struct grant seen = {.id = "L1", .user = "alice", .state = GRANT_ACTIVE, .end = 100};
    struct grant recorded = seen;

    put_file("state/users/0/choice", "");
    recorded.end = 200;
    expect_ok(store_save_grant(&broker.store, &recorded, &problem));
    assert_int_equal(grant_mark_unless_extended(&broker, &seen, "its time is up"), -EAGAIN);
    expect_ok(store_load_grant(&broker.store, 0, "L1", &recorded, &problem));
    assert_int_equal(recorded.state, GRANT_ACTIVE);

    expect_ok(grant_mark_unless_extended(&broker, &recorded, "its time is up"));
    expect_ok(store_load_grant(&broker.store, 0, "L1", &recorded, &problem));
    assert_int_equal(recorded.state, GRANT_ENDING);
}

static const char *narrowed(struct request request)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant job = grant_of(&inventory, "7", "1-2", "2-5");

    if (grant_narrow_to_request(scratch, &inventory, &job, &request, &problem) < 0)
        return NULL;
    return grant_describe(scratch, &job, 0);
}

TEST(a_request_only_narrows_a_job)
{
    expect(narrowed((struct request){.gres = "gpu:tesla"}),
           "job 7: gpu 2 (tesla), CPUs 2-5, 1G memory");
    expect(narrowed((struct request){.indexes = ids("2"), .cpus = 1, .memory = 1 << 20}),
           "job 7: gpu 2 (tesla), CPUs 4, 1M memory");
    expect(narrowed((struct request){.cpus = 4}),
           "job 7: gpu 1 (a100), gpu 2 (tesla), CPUs 2-5, 1G memory");
    expect(narrowed((struct request){.gres = "gpu:a100:2"}), FAILS "can only narrow");
    expect(narrowed((struct request){.indexes = ids("0")}), FAILS "can only narrow");
    expect(narrowed((struct request){.gres = "nic"}), FAILS "can only narrow");
    expect(narrowed((struct request){.cpus = 5}), FAILS "can only narrow");
    expect(narrowed((struct request){.memory = INT64_C(2) << 30}), FAILS "can only narrow");
}

static const char *out_of_two_jobs(struct request request)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant jobs[] = {grant_of(&inventory, "7", "0", "0-1"),
                           grant_of(&inventory, "8", "2", "4-5")};
    struct holdings holdings = {.grants = jobs, .n_grants = 2};
    struct grant sum = {0};

    EACH (job, jobs, ARRAY_SIZE(jobs))
        expect_ok(grant_merge(scratch, &sum, job));
    expect_ok(grant_narrow_sum(scratch, &inventory, &holdings, &sum, &request, &problem));
    return grant_describe(scratch, &sum, 0);
}

TEST(a_request_depends_only_on_the_jobs_that_it_needs)
{
    expect(out_of_two_jobs((struct request){.indexes = ids("2")}),
           "job 8: gpu 2 (tesla), CPUs 4-5, 1G memory");
    expect(out_of_two_jobs((struct request){.indexes = ids("2"), .cpus = 3}),
           "job 7,8: gpu 2 (tesla), CPUs 0,4-5, 2G memory");
    expect(out_of_two_jobs((struct request){.gres = "gpu:2"}),
           "job 7,8: gpu 0 (a100), gpu 2 (tesla), CPUs 0-1,4-5, 2G memory");
}

TEST(a_request_passes_over_what_is_withheld)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant job = grant_of(&inventory, "7", "0-1", "0-3");

    job.gres[0].withheld = true;
    expect_error(grant_narrow_to_request(scratch, &inventory, &job,
                                         &(struct request){.gres = "gpu:2"}, &problem),
                 "can only narrow");
    expect_ok(grant_narrow_to_request(scratch, &inventory, &job, &(struct request){.gres = "gpu"},
                                      &problem));
    expect(grant_describe(scratch, &job, 0), "job 7: gpu 1 (a100), CPUs 0-3, 1G memory");
}

TEST(a_step_cannot_claim_more_than_its_job)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant job = grant_of(&inventory, "7", "1-3", "2-5");
    struct idset gpus = ids("0,2"), cpus = ids("4-7");

    grant_narrow_to_step(scratch, &job, &gpus, &cpus);
    expect(grant_describe(scratch, &job, 0), "job 7: gpu 2 (tesla), nic 0, CPUs 4-5, 1G memory");
}

TEST(an_agenda_survives_its_record)
{
    struct agenda sent = {42,
                          {(pid_t[]){7, 9}, 2},
                          (struct ending[]){{1001, "L3"}},
                          1,
                          split(scratch, "/dev/,/etc/a b", ",")},
                  got;
    struct text body = {.pool = scratch};
    struct record record;

    agenda_write(&body, &sent);
    expect_ok(record_parse(scratch, "agenda", record_seal(&body), &record, &problem));
    expect_ok(agenda_read(&record, &got, &problem));
    expect(format("%d %zu %d %u %s %s", (int)got.wake, got.pids.n, got.pids.at[1], got.endings->uid,
                  got.endings->id, got.paths.at[1]),
           "42 2 9 1001 L3 /etc/a b");
}

/* So that a directory's mode stops root too. */
static void obey_file_modes(void)
{
    cap_t own = cap_get_proc();

    assert_int_equal(
        cap_set_flag(own, CAP_EFFECTIVE, 1, (cap_value_t[]){CAP_DAC_OVERRIDE}, CAP_CLEAR), 0);
    assert_int_equal(cap_set_proc(own), 0);
    (void)cap_free(own);
}

TEST(a_grant_is_marked_as_ending_where_no_file_can_be_made)
{
    struct broker broker = {.pool = scratch, .store = {scratch, absolute("state")}};
    struct grant grant = {.id = "L1", .uid = 7, .user = "ana", .state = GRANT_ACTIVE}, marked;

    put_file("state/node", "");
    expect_ok(directory_make("state/users", &problem));
    expect_ok(store_save_grant(&broker.store, &grant, &problem));
    assert_int_equal(chmod("state/users/7", 0555), 0);
    obey_file_modes();
    await_clock_tick();
    uint32_t stamp = store_stamp(&broker.store, 7);

    expect_ok(grant_mark_ending(&broker, &grant, "released"));
    await_clock_tick();
    assert_int_not_equal(store_stamp(&broker.store, 7), stamp);
    expect_ok(store_load_grant(&broker.store, 7, "L1", &marked, &problem));
    assert_int_equal(marked.state, GRANT_ENDING);
    assert_null(marked.reason); /* which only a new record would have */
    assert_int_equal(chmod("state/users/7", 0755), 0);
}
