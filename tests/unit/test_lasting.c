/* What outlasts a reboot, and what a submitted run keeps. */
#include <sys/wait.h>

#include "launcher/cli/launch.h"
#include "launcher/ending/end_grant.h"
#include "launcher/leases/restore.h"
#include "launcher/records/renew_terms.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

#define GPU ((struct request){.gres = "gpu"})

static const char *after_a_tick(void)
{
    tick(view, &(struct wakeups){0});
    return all_grants();
}

static struct run run_of(uid_t uid, const char *id)
{
    struct run run;

    assert_true(run_load(view, uid, id, &run) >= 0);
    return run;
}

TEST(a_reservation_keeps_its_end_and_no_id_comes_again)
{
    fake_boot(THREE_GPUS, "");
    fake_reserve(ANA, (struct request){.gres = "gpu:tesla", .time = 3600, .note = "thesis"});
    fake_reserve(BEN, GPU);
    struct grant kept = recorded(ANA, "L1"), released = recorded(BEN, "L2");
    expect_ok(grant_mark_ending(view, &released, RELEASED));

    fake_reboot();
    expect_ok(terms_renew(view, ANA));
    expect(fake_reserve(CY, (struct request){.gres = "gpu:tesla"}),
           "L101 waits for gpu:tesla, held by ana (L1)");
    expect(after_a_tick(), "L1:active");
    assert_true(recorded(ANA, "L1").end == kept.end && streq(recorded(ANA, "L1").note, "thesis"));
    assert_non_null(strstr(fence_of(ANA), "/dev/nvidia2"));
}

TEST(a_reservation_follows_its_gpus_uuid)
{
    fake_boot(THREE_GPUS, "");
    view->inventory.gres.at[0].uuid = "GPU-a";
    view->inventory.gres.at[1].uuid = "GPU-b";
    fake_grant(ANA, "L1", "0", "0-1");
    fake_grant(BEN, "L2", "1", "2-3");

    fake_reboot();
    view->inventory.gres.at[0].uuid = "GPU-new";
    view->inventory.gres.at[1].uuid = "GPU-a";
    expect(after_a_tick(), "L1:active");
    expect(recorded(ANA, "L1").gres->files.at[0], "/dev/nvidia1");
}

TEST(a_reservation_of_the_released_version_comes_to_last)
{
    fake_boot(THREE_GPUS, "");
    fake_grant(ANA, "L7", "0", "0-1");
    assert_int_equal(unlink("lasting/reservations/L7"), 0);
    after_a_tick();
    fake_reboot();
    expect(after_a_tick(), "L7:active");
}

TEST(a_run_that_began_is_not_repeated_and_the_others_wait_on)
{
    fake_boot("Name=gpu File=/dev/nvidia[0-1]", "");
    for (int i = 0; i < 4; i++)
        fake_submit(ANA, GPU);
    expect(after_a_tick(), "L1:active L2:active");
    expect(joined(fake.started), "L1 L2");
    struct run begun = run_of(ANA, "L1");
    begun.start = time(NULL);
    expect_ok(run_save(view, &begun));

    fake_reboot();
    expect(after_a_tick(), "L2:active L3:active");
    expect(run_of(ANA, "L1").reason, "the node went down");
    assert_true(!run_of(ANA, "L1").launch && streq(run_of(ANA, "L4").launch, "secret"));
    assert_int_equal(run_load(view, BEN, "L4", &begun), -ENOENT);
}

TEST(a_run_waits_for_a_driver_that_loads_late)
{
    fake_boot(THREE_GPUS, "");
    fake_submit(ANA, GPU);
    fake_reboot();
    fake_change_inventory("Name=tape Count=1", "pack:2 core:2 pu:2");
    expect(after_a_tick(), "");
    fake_change_inventory(THREE_GPUS, "pack:2 core:2 pu:2");
    expect(after_a_tick(), "L1:active");
}

TEST(a_service_that_does_not_start_costs_no_run)
{
    fake_boot(THREE_GPUS, "");
    fake_submit(ANA, GPU);
    after_a_tick();
    expect(after_a_tick(), "L1:active");
    fake.loaded_slice = NULL;
    expect(after_a_tick(), "L1:ending");
    struct grant lease = recorded(ANA, "L1");
    expect_ok(grant_end(view, &lease, AS_MARKED));
    expect(after_a_tick(), "");
    fake_wait(70);
    expect(after_a_tick(), "L1:active");

    lease = recorded(ANA, "L1");
    expect_ok(grant_end(view, &lease, RELEASED));
    expect(run_of(ANA, "L1").reason, "released");
}

TEST(a_record_of_a_later_version_is_left_alone)
{
    fake_boot(THREE_GPUS, "");
    put_file("lasting/runs/L5", "Version=2\nRun Log=/l\nTicket Id=L5 User=ana\nEnd\n");
    expect(after_a_tick(), "");
    assert_non_null(strstr(text_get(&fake.journal), "from a newer pam_gres"));
    expect(fake_submit(ANA, GPU), "L6");
    assert_int_equal(access("lasting/runs/L5", F_OK), 0);
}

TEST(a_command_and_its_environment_come_back_whole)
{
    const char *words[] = {"a b", "", "\n#\"%41\xff", "End"}, *variables[] = {"F=() { :;\n}", "E="};
    struct launch sent = {"/a dir", 027, {words, 4}, {variables, 2}}, got;

    expect_ok(launch_parse(scratch, launch_format(scratch, &sent), &got, &problem));
    expect(strv_join(scratch, &got.command, "|"), "a b||\n#\"%41\xff|End");
    expect(format("%s %o %s", got.directory, got.umask, joined(got.environment)),
           "/a dir 27 F=() { :;\n} E=");
    expect(log_path(scratch, "/%j/%d-%j", "L3"), "/L3/%d-L3");
}

TEST(an_exit_is_told_as_a_shell_would)
{
    int status;

    expect(describe_exit(scratch, W_EXITCODE(0, SIGKILL), &status),
           "its command was killed by SIGKILL");
    assert_int_equal(status, 137);
}
