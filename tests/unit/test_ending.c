/* The end of a grant, from its mark to the last signal. */
#include "launcher/db/migrate.h"
#include "launcher/ending/end_grant.h"
#include "launcher/jobs/end.h"
#include "launcher/node/follow_hardware.h"
#include "tests/unit/fake/node.h"

static const char *ended(const struct grant *grant)
{
    fake.name_service_hangs = true;
    int r = grant_end(view, grant, RELEASED);
    fake.name_service_hangs = false;

    problem = view->error;
    return r < 0 ? NULL : all_grants();
}

TEST(holders_go_and_other_work_stays)
{
    fake_boot(THREE_GPUS, "KillGrace=5s");
    struct grant lease = fake_grant(ANA, "L1", "2", "4-5");
    fake_grant(ANA, "L2", "0", "0-1");
    struct fake_process *login =
        fake_enter(ANA, (struct scope){.unit = "session-1.scope", .stays = true}, "L1", NULL);
    struct fake_process *holder = fake_start(ANA, "session-1.scope", "/dev/nvidia2");
    struct fake_process *command =
        fake_enter(ANA, (struct scope){.unit = "run-1.scope", .command = true}, "L1", NULL);
    struct fake_process *other = fake_enter(
        ANA, (struct scope){.unit = "run-2.scope", .command = true}, "L2", "/dev/nvidia0");
    int64_t began = fake.monotonic;

    holder->ignores_sigterm = true;
    expect(ended(&lease), "L2:active");
    assert_true(login->alive && other->alive && !holder->alive && !command->alive);
    assert_in_range(fake.monotonic - began, 5 * USEC_PER_SEC, 7 * USEC_PER_SEC);
    expect(fence_of(ANA), "/dev/nvidia0 @0-7");
    expect(joined(names_in(scratch, "state/users/%d", ANA)),
           "copy.L2 fence grant.L2 scope.run-2.scope scope.session-1.scope terms");
}

TEST(a_holder_that_outlives_sigkill_keeps_the_gpu_booked)
{
    fake_boot(THREE_GPUS, "");
    struct grant lease = fake_grant(ANA, "L1", "2", "4-5");
    struct fake_process *stuck = fake_start(ANA, "session-1.scope", "/dev/nvidia2");
    struct fake_process *neighbour = fake_start(ANA, "session-1.scope", NULL);

    stuck->unkillable = true;
    expect(ended(&lease), FAILS "still holds /dev/nvidia2 after SIGKILL");
    assert_true(neighbour->alive);
    expect(fake_reserve(BEN, (struct request){.gres = "gpu:tesla"}),
           "L2 waits for gpu:tesla, held by ana (L1)");
    stuck->alive = false;
    expect(ended(&lease), "");
}

TEST(a_search_that_is_cut_off_says_so_and_kills_nothing_unseen)
{
    fake_boot(THREE_GPUS, "");
    struct grant lease = fake_grant(ANA, "L1", "2", "4-5");
    struct fake_process *unseen = fake_start(ANA, "session-1.scope", NULL);
    struct fake_process *holder = fake_start(ANA, "session-2.scope", "/dev/nvidia2");

    unseen->huge = true;
    expect(ended(&lease), FAILS "could not all be searched: the time ran out at process");
    assert_true(unseen->alive && !holder->alive);

    unseen->huge = false;
    unseen->unreadable = EMFILE;
    expect(ended(&lease), FAILS "(python): Too many open files");
    assert_true(unseen->alive);
    expect(all_grants(), "L1:ending");

    unseen->unreadable = ESRCH;
    expect(ended(&lease), "");
}

static void lease_the_sibling(void)
{
    fake.name_service_hangs = false;
    fake_grant(ANA, "L2", "1", "2-3");
}

TEST(a_grant_that_comes_during_the_search_is_not_signalled)
{
    fake_boot(TWO_SLICES, "");
    struct grant lease = fake_grant(ANA, "L1", "0", "0-1");
    struct fake_process *sibling =
        fake_start(ANA, "run-2.scope", "/dev/nvidia3,/dev/nvidia-caps/nvidia-cap2");
    struct fake_process *holder =
        fake_start(ANA, "session-1.scope", "/dev/nvidia3,/dev/nvidia-caps/nvidia-cap1");

    fake.during_search = lease_the_sibling;
    expect(ended(&lease), "L2:active");
    assert_true(sibling->alive && !holder->alive);
}

TEST(the_holder_of_a_files_old_number_is_ended)
{
    fake_boot(THREE_GPUS, "");
    struct grant lease = fake_grant(ANA, "L1", "2", "4-5");
    struct fake_process *holder = fake_start(ANA, "session-1.scope", "/dev/nvidia2");
    struct node before = {
        .devices = &(struct device){.path = "/dev/nvidia2", .number = holder->numbers.at[0]},
        .n_devices = 1};
    struct all_records records;

    view->node.devices[2].number = "/dev/char/195:77";
    expect_ok(all_records_load(&view->store, &records, &problem));
    grants_follow_hardware(view, &before, &records);
    expect(ended(&lease), "");
    assert_false(holder->alive);
}

TEST(an_epilog_fails_only_while_the_user_can_reach_the_gpu)
{
    struct job_event event = {.id = "7", .uid = UNKNOWN_UID};

    fake_boot(THREE_GPUS, "");
    view->node.source = SOURCE_SLURM;
    struct fake_process *login = fake_start(ANA, "session-1.scope", NULL);
    fake_grant(ANA, "7", "2", "4-5");
    fake_grant(ANA, "8", "0", "0-1");

    fake.filters_do_not_take = fake.name_service_hangs = true;
    assert_int_equal(job_ends(view, &event, "the job is over"), -EBUSY);
    expect(view->error.text, format("ana may still use gpu 2 (tesla): the device filter did not "
                                    "take: user-%d.slice kept its old one",
                                    ANA));
    login->alive = false;
    assert_int_equal(job_ends(view, &event, "the job is over"), 0);
    expect(all_grants(), "8:active");
}

TEST(a_jobs_scope_is_found_though_it_has_no_record)
{
    fake_boot(THREE_GPUS, "");
    view->node.source = SOURCE_TORQUE;
    struct grant job = fake_grant(ANA, "4[2].head", "2", "4-5");
    struct fake_process *own = fake_start(0, "gres-job-4\\x5b2\\x5d.head.scope", NULL);
    struct fake_process *next = fake_start(0, "gres-job-4\\x5b3\\x5d.head.scope", NULL);

    migrate_run_directory(view);
    expect(ended(&job), "");
    assert_true(!own->alive && next->alive);
}

TEST(a_cpuset_that_does_not_take_fails_no_epilog)
{
    fake_boot(THREE_GPUS, "");
    view->node.source = SOURCE_SLURM;
    fake_start(ANA, "session-1.scope", NULL);
    fake_grant(ANA, "7", "2", "4-5");
    fake_grant(ANA, "8", "0", "0-1");

    fake.cpusets_do_not_take = true;
    assert_int_equal(job_ends(view, &(struct job_event){.id = "7", .uid = ANA}, "it is over"), 0);
    expect(fence_of(ANA), "/dev/nvidia0 @0-1");
}

TEST(a_slice_that_only_gres_conf_has_lost_is_still_taken_back)
{
    fake_boot(TWO_SLICES, "");
    struct grant lease = fake_grant(ANA, "L1", "1", "0-1");
    struct fake_process *holder =
        fake_start(ANA, "session-1.scope", "/dev/nvidia-caps/nvidia-cap2");
    struct all_records records;

    fake_change_inventory(THREE_GPUS, "pack:2 core:2 pu:2");
    expect_ok(all_records_load(&view->store, &records, &problem));
    grants_follow_hardware(view, &view->node, &records);
    expect(ended(&lease), "");
    assert_false(holder->alive);
}
