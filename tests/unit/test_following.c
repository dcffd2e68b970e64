/* Logins and containers follow their user's reservations, and have no GPU of a run. */
#include "launcher/ending/end_grant.h"
#include "launcher/fence/inner_slices.h"
#include "launcher/leases/expiry.h"
#include "launcher/upkeep/tick.h"
#include "launcher/util/inner_slice.h"
#include "pam_gres/confine/cgroup.h"
#include "tests/unit/fake/node.h"

#define BOX "user-61001-docker1.slice"

static void end(const char *id)
{
    struct grant grant = recorded(ANA, id);
    expect_ok(grant_end(view, &grant, RELEASED));
}

static void start_run(void)
{
    fake_submit(ANA, (struct request){.gres = "gpu:tesla"});
    tick(view, &(struct wakeups){0});
}

TEST(a_login_gains_and_loses_reservations_and_gets_no_run)
{
    fake_boot(THREE_GPUS, "");
    fake_start(ANA, "session-1.scope", NULL); /* from before gres setup */
    start_run();
    fake_grant(ANA, "L8", "0", "0-1");
    fake_enter(ANA, (struct scope){.unit = "in.scope", .follows = true, .stays = true}, "L8", NULL);
    fake_enter(ANA, (struct scope){.unit = "chosen.scope", .stays = true}, "L8", NULL);
    expect(limits_of("session-1.scope"), "/dev/nvidia0 @");
    fake_grant(ANA, "L9", "1", "2-3");
    expect(limits_of("session-1.scope"), "/dev/nvidia0 /dev/nvidia1 @");
    expect(limits_of("in.scope"), "/dev/nvidia0 /dev/nvidia1 @0-3");
    expect(limits_of("chosen.scope"),
           "open"); /* as it was: the fake enters a scope without limits */
    end("L8");
    expect(limits_of("session-1.scope"), "/dev/nvidia1 @");
    expect(limits_of("in.scope"), "/dev/nvidia1 @2-3");
    expect(limits_of("chosen.scope"), "/dev/nvidia1 @");
    assert_non_null(strstr(fence_of(ANA), "/dev/nvidia2"));
}

TEST(a_container_has_what_its_starter_has_until_that_ends)
{
    fake_boot(THREE_GPUS, "");
    start_run();
    fake_grant(ANA, "L8", "0", "0-1");
    struct fake_process *client =
        fake_enter(ANA, (struct scope){.unit = "run.scope", .command = true}, "L1", NULL);

    expect_ok(inner_slice_prepare(view, ANA, BOX, client->cgroup));
    expect(limits_of(BOX), "/dev/nvidia2 @4-7");
    struct fake_process *inside = fake_start(ANA, BOX "/docker-1.scope", NULL);
    expect_ok(inner_slice_prepare(view, ANA, BOX, NULL));
    expect(limits_of(BOX), "/dev/nvidia2 @4-7");
    end("L1");
    expect(inside->signals, "TERM ");
    expect(limits_of(BOX), "/dev/nvidia0 @");
}

TEST(a_guest_keeps_no_lease_going_and_a_container_does)
{
    fake_boot(THREE_GPUS, "");
    struct grant lease = fake_grant(ANA, "L1", "0", "0-1");

    lease.kind = GRANT_RUN;
    fake_enter(ANA, (struct scope){.unit = "look.scope", .command = true, .guest = true}, "L1",
               NULL);
    struct fake_process *container =
        fake_enter(ANA, (struct scope){.unit = BOX, .command = true}, "L1", NULL);
    assert_false(lease_is_abandoned(view, &lease, &(pid_t){0}));
    container->alive = false;
    assert_true(lease_is_abandoned(view, &lease, &(pid_t){0}));
}

static const char *owner_of(const char *unit)
{
    uid_t uid;
    return inner_slice_parse(unit, "", &uid) ? format("%u", uid) : "none";
}

static const char *service_of(const char *cgroup)
{
    return or_else(service_of_cgroup(scratch, cgroup), "none");
}

TEST(names_of_slices_and_services)
{
    static const struct example slices[] = {{"user-7-docker1f.slice", "7"},
                                            {"user-7-reserved.slice", "7"},
                                            {"user-7.slice", "none"},
                                            {"user-7-site.slice", "none"},
                                            {"user-7-docker/../x.slice", "none"},
                                            {"user-7-docker1.scope", "none"}};
    static const struct example cgroups[] = {
        {"/system.slice/a.service/part", "/system.slice/a.service"},
        {"/user.slice/user-7.slice/user@7.service/app.slice/a.service",
         "/user.slice/user-7.slice/user@7.service/app.slice/a.service"},
        {"/user.slice/user-7.slice/user@7.service/app.slice/a.scope", "none"},
        {"/", "none"}};

    expect_each(owner_of, slices);
    expect_each(service_of, cgroups);
    expect(inner_slice_name(scratch, 7, SLICE_OF_DAEMONS, 0), "user-7-reserved.slice");
}
