/* A fault of the node is never charged to a submitted run, and a call that fails has no effect. */
#include "launcher/db/store.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/renew_terms.h"
#include "launcher/runs/change.h"
#include "launcher/runs/mend.h"
#include "launcher/runs/start.h"
#include "launcher/runs/submit.h"
#include "launcher/state/turns.h"
#include "tests/unit/fake/node.h"

#define ONE_GPU "Name=gpu File=/dev/nvidia0"
#define GPU ((struct request){.gres = "gpu"})
#define IN(site) ((struct request){.gres = "gpu", .note = (site)})

static const char *waits_for(size_t place)
{
    struct all_records records;

    expect_ok(all_records_load(&view->store, &records, &problem));
    expect_ok(tickets_load(view, &records, &problem));
    return place < records.n_tickets
               ? format("%s: %s", records.tickets[place].id, records.tickets[place].waits_for)
               : "";
}

static void fail_to_start(const char *id, enum run_fault fault)
{
    struct grant lease = recorded(ANA, id);

    expect_done(run_fail(view, &lease, fault, "it is away"));
}

TEST(runs_whose_directory_is_away_hold_up_nothing_and_keep_their_places)
{
    fake_boot(ONE_GPU, "Queue=fair");
    for (int i = 0; i < 3; i++)
        fake_submit(ANA, IN("home"));
    fake_submit(ANA, IN("scratch"));
    fake_submit(ANA, IN("scratch"));
    after_a_tick();
    fail_to_start("L1", FAULT_OF_SITE);
    expect(after_a_tick(), "L4:active");
    expect(waits_for(2), "L3: a fault to pass: it is away");
    (void)fake_begin(ANA, "L4");

    fake.started.n = 0;
    expect_done(runs_mend(view));
    expect(format("%s in %s", joined(fake.started), fake.loaded_slice),
           "L1 in gres-submit-try-L1.service");
    expect_done(run_tried(view, "L1", FAULT_OF_SITE, "it is still away"));
    expect(waits_for(0), "L1: a fault to pass: it is still away");
    expect_done(run_tried(view, "L1", NO_FAULT, NULL));
    fake_exit(ANA, "L4", 0);
    expect(after_a_tick(), "L1:active");
    expect_done(store_keep(view, false));
    expect(stored("SELECT id FROM history"), "L4");
}

TEST(a_fault_of_one_runs_log_stalls_no_other)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    fake_submit(ANA, GPU);
    after_a_tick();
    fail_to_start("L1", FAULT_OF_RUN);
    expect(after_a_tick(), "L2:active");
}

TEST(a_service_that_does_not_start_costs_no_run_and_no_time)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, (struct request){.gres = "gpu", .time = 10});
    fake_submit(ANA, GPU);
    after_a_tick();
    struct grant lease = recorded(ANA, "L1");
    expect_done(run_launch(view, &lease));
    fake.loaded_slice = NULL;
    expect(after_a_tick(), "");
    expect(
        waits_for(1),
        "L2: a fault to pass: it could not be started; see journalctl -u gres-submit-L1.service");

    expect_done(run_tried(view, "L1", NO_FAULT, NULL));
    after_a_tick();
    fake_wait(30);
    expect(after_a_tick(), "L1:active");
    assert_int_equal(fake_begin(ANA, "L1").end, time(NULL) + 10);
}

TEST(a_run_that_fails_after_its_start_was_committed_waits_again)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    after_a_tick();
    (void)fake_begin(ANA, "L1");
    fail_to_start("L1", FAULT_OF_RUN);
    expect(after_a_tick(), "");
    expect_done(runs_mend(view));
    expect(waits_for(0), "L1: a fault to pass: it is away");
    expect(
        stored(
            "SELECT state, (SELECT count(*) FROM history), (SELECT count(*) FROM live) FROM runs"),
        "waiting 0 0");
}

TEST(a_release_cancels_a_run_whose_failed_lease_is_still_ending)
{
    struct strv cancelled = {0};

    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    after_a_tick();
    fail_to_start("L1", FAULT_OF_RUN);
    struct cancellation cancellation = {id_ranges_of(scratch, "L1"), &(uid_t){BEN}, .reason = "no"};
    expect_done(runs_cancel(view, &cancellation, &cancelled));
    assert_int_equal(cancelled.n, 0);
    cancellation.uid = &(uid_t){ANA};
    expect_done(runs_cancel(view, &cancellation, &cancelled));
    after_a_tick();
    expect_done(runs_mend(view));
    expect(format("%s|%s|%s|%s", joined(cancelled), after_a_tick(), waits_for(0),
                  run_of(ANA, "L1").reason),
           "L1|||no");
}

TEST(runs_wait_for_a_disk_that_is_read_only_and_statuses_are_told_meanwhile)
{
    struct run run;

    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    fake_submit(BEN, GPU);
    after_a_tick();
    struct process_id supervisor = fake_begin(ANA, "L1").asker;
    fake.disk_problem = "it is read-only";
    fake_exit(ANA, "L1", 7);
    assert_true(run_of(ANA, "L1").has_status && run_of(ANA, "L1").status == 7);
    expect(fake_submit(ANA, GPU), FAILS "it is read-only");

    after_a_tick();
    struct grant lease = recorded(BEN, "L2");
    expect_done(run_fetch(view, "L2", &lease, supervisor, &run));
    expect_refusal(run_begin(view, &lease), "it is read-only");
    expect(after_a_tick(), "");
    expect_refusal(runs_mend(view), "it is read-only");
    expect(waits_for(0), "L2: a fault to pass: it is read-only");

    fake.disk_problem = NULL;
    expect_done(runs_mend(view));
    expect(after_a_tick(), "L2:active");
    expect(stored("SELECT id, status FROM history"), "L1 7");
}

TEST(the_runs_of_an_expired_account_are_held_and_those_of_a_deleted_one_cancelled)
{
    fake_boot(THREE_GPUS, "");
    fake_submit(ANA, GPU);
    after_a_tick();
    fake.account_has_expired = true;
    struct grant lease = recorded(ANA, "L1");
    expect_refusal(run_launch(view, &lease), "the account of ana has expired");
    fake_submit(ANA, GPU);
    fake_submit(BEN, GPU);
    fake_submit(CY, GPU);
    fake.names[BEN - ANA] = "bea"; /* the uid's new owner */
    expect_done(runs_mend(view));
    expect(after_a_tick(), "L4:active");
    expect(waits_for(1), "L2: a fault to pass: the account of ana has expired");
    expect(joined(fake.started), "");
    expect(stored("SELECT id, reason FROM runs WHERE state = 'ended'"), "3 its user was deleted");
    expect_refusal(fake_describe(BEN, "bea", "L3", &(struct run){0}), "no submitted run L3");

    fake.account_has_expired = false;
    expect_done(runs_mend(view));
    expect(joined(fake.started), "L1");
}

TEST(the_runs_of_a_user_whom_the_directory_does_not_know_just_now_are_held)
{
    fake_boot(ONE_GPU, "");
    fake.accounts_are_local = false;
    fake_submit(ANA, GPU);
    fake.names[0] = NULL;
    expect_done(runs_mend(view));
    expect(after_a_tick(), "");
    expect(waits_for(0), "L1: a fault to pass: the name service does not know ana");
}

TEST(nothing_is_accepted_for_a_submitter_that_has_gone)
{
    struct lease_request asked = {.ticket = {.uid = ANA, .user = "ana", .kind = GRANT_SUBMIT}};

    fake_boot(ONE_GPU, "");
    expect_refusal(runs_submit(view, &asked, (struct process_id){1234, 1},
                               &(struct run){.ticket.request = GPU, .log = "/log", .launch = "x"},
                               (struct tasks){0}, &(const char *){0}),
                   "the caller has exited");
    expect_done(runs_mend(view));
    expect(format("%s|%s", after_a_tick(), stored("SELECT id FROM runs")), "|");
}

TEST(a_run_that_has_worked_cannot_be_disowned)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    after_a_tick();
    (void)fake_begin(ANA, "L1");
    fake_wait(3600);
    fail_to_start("L1", FAULT_OF_RUN);
    after_a_tick();
    expect_done(runs_mend(view));
    expect(stored("SELECT until - start FROM history UNION ALL SELECT state FROM runs"),
           "3600; ended");
}

TEST(a_damaged_row_costs_only_its_own_run)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    fake_submit(BEN, GPU);
    (void)stored("UPDATE runs SET ticket = 'rubbish' WHERE id = 1");
    fake_reboot();
    expect_done(runs_mend(view));
    expect(after_a_tick(), "L2:active");
    expect(run_of(ANA, "L1").reason, "its record is damaged");
}

TEST(a_new_account_with_a_deleted_ones_name_keeps_its_runs)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    fake.names[0] = "other";
    fake.names[BEN - ANA] = "ana";
    fake_submit(BEN, GPU);
    expect_done(runs_mend(view));
    expect(stored("SELECT id, state FROM runs ORDER BY id"), "1 ended; 2 waiting");
}

TEST(a_status_outlasts_a_shutdown_before_the_leases_end)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    after_a_tick();
    struct grant lease = fake_begin(ANA, "L1");
    expect_done(run_finish(view, &lease, 3, 0, "it saved"));
    expect_done(store_keep(view, false));
    fake_reboot();
    expect_done(runs_mend(view));
    expect(stored("SELECT status, reason FROM history UNION ALL SELECT status, reason FROM runs"),
           "3 it saved; 3 it saved");
}

TEST(a_run_that_a_shutdown_stops_as_it_begins_waits_on)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, GPU);
    after_a_tick();
    (void)fake_begin(ANA, "L1");
    fail_to_start("L1", FAULT_OF_RUN);
    expect_done(store_keep(view, false));
    fake_reboot();
    expect_done(runs_mend(view));
    expect(after_a_tick(), "L1:active");
}

TEST(roots_longer_time_for_a_waiting_run_outlasts_a_reboot_or_is_refused)
{
    fake_boot(ONE_GPU, "MaxTime=2m");
    fake_submit(ANA, (struct request){.gres = "gpu", .time = 60});
    assert_int_equal(
        run_extend(view, &(struct ticket){"L1", .request.time = 600, .extended_by_root = true}), 0);
    fake.disk_problem = "it is full";
    expect_refusal(run_extend(view, &(struct ticket){"L1", .request.time = 6000}), "it is full");
    fake.disk_problem = NULL;
    fake_reboot();
    expect_done(terms_renew(view, ANA));
    expect_done(runs_mend(view));
    after_a_tick();
    assert_int_equal(recorded(ANA, "L1").end - recorded(ANA, "L1").start, 600);
}
