/* A workstation keeps its screen: what a desktop may open, and what of it is never ended. */
#include "launcher/ending/end_grant.h"
#include "launcher/fence/fence.h"
#include "launcher/holders/desktops.h"
#include "launcher/holders/gateways.h"
#include "launcher/holders/screens.h"
#include "launcher/holders/spared.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

#define SESSION "session-c1.scope"
#define MANAGER "user@61001.service"
#define SCREEN "/dev/nvidia2"
#define TESLA ((struct request){.gres = "gpu:tesla"})

static struct {
    struct seat_session session;
    bool unreadable;
    pid_t server;
    struct pids with_gateway;
} seat;

FAKE(struct seats, seats_load)(struct pool *pool)
{
    (void)pool;
    return (struct seats){&seat.session, seat.session.id && !seat.unreadable, seat.unreadable};
}

FAKE(pid_t, session_display_server)(struct pool *pool, const char *id)
{
    (void)pool, (void)id;
    return seat.server;
}

FAKE(struct strv, gateway_entries)(struct pool *pool)
{
    return split(pool, "char-401", ",");
}

FAKE(bool, process_has_gateway)(pid_t pid)
{
    return pids_has(&seat.with_gateway, pid);
}

static void sync_ana(void)
{
    expect_done(terms_renew(view, ANA));
    expect_done(fence_sync(view, ANA, 0));
}

static struct fake_process *drawing(const char *unit, const char *files, const char *context)
{
    struct fake_process *process = fake_start(ANA, unit, files);

    process->context = context;
    return process;
}

static struct fake_process *computing(const char *unit, const char *files, const char *context)
{
    struct fake_process *process = drawing(unit, files, context);

    *PUSH(scratch, seat.with_gateway.at, seat.with_gateway.n) = process->pid;
    return process;
}

static void boot(int driver, const char *policy)
{
    memset(&seat, 0, sizeof(seat));
    fake_boot(THREE_GPUS "Name=nic File=/dev/nic0\n", format("ScreenGPUs=2\n%s", policy));
    strv_add(scratch, &view->node.open_devices, "char-401");
    fake.driver = driver;
}

/* Ana sits down at the tesla. Returns her compositor, which the driver lists as computing too. */
static struct fake_process *log_in(int driver, const char *policy)
{
    boot(driver, policy);
    seat.session = (struct seat_session){"c1", ANA, .type = "wayland", .state = "active"};
    fake_start(ANA, SESSION, NULL);

    struct fake_process *compositor = computing(MANAGER, SCREEN, SCREEN);
    seat.server = compositor->pid;
    sync_ana();
    return compositor;
}

static bool gateway_opens(void)
{
    EACH (unit, fake.units, fake.n_units)
        if (streq(unit->name, "user-61001.slice"))
            return strv_has(&unit->limits.devices, "char-401");
    return true;
}

static void watch_for(int64_t seconds)
{
    for (; seconds > 0; seconds -= 2) {
        fake_wait(2);
        tick(view, &(struct wakeups){0});
    }
}

static void release(struct grant lease)
{
    expect_done(grant_end(view, &lease, RELEASED));
}

TEST(only_a_local_graphical_session_is_a_desktop)
{
    static const struct {
        struct seat_session session;
        bool is_desktop;
    } examples[] = {
        {{.type = "x11", .state = "active"}, true},
        {{.type = "wayland", .state = "opening"}, true},
        {{.type = "wayland", .state = "online"}, true},
        {{.type = "tty", .state = "active", .class = "greeter"}, true},
        {{.type = "tty", .state = "active", .service = "greetd"}, true},
        {{.type = "tty", .state = "active", .service = "login"}, false},
        {{.type = "x11", .state = "closing"}, false},
        {{.type = "x11"}, false},
        {{.type = "x11", .state = "active", .remote_host = "::1"}, false},
    };

    EACH (example, examples, ARRAY_SIZE(examples))
        assert_int_equal(session_is_desktop(&example->session), example->is_desktop);
}

static const char *screens_by(const char *value)
{
    struct inventory inventory =
        inventory_of("Name=gpu MultipleFiles=/dev/dri/renderD128,/dev/dri/card1\n"
                     "Name=gpu MultipleFiles=/dev/dri/renderD129,/dev/dri/card2\n"
                     "Name=gpu File=/dev/nvidia[0-1]\n" TWO_SLICES,
                     "pack:2 core:2 pu:2");
    struct policy policy;

    EACH (gres, inventory.gres.at, inventory.gres.n)
        gres->pci = format("0000:0%d:00.0", gres->index);
    if (policy_of(format("ScreenGPUs=%s", value), &policy) < 0)
        return NULL;
    return joined(screen_files(scratch, ".", &inventory.gres, &policy.everyone.of[SET_SCREENS]));
}

TEST(a_screen_has_a_monitor_or_the_boot_console_or_is_named)
{
    static const struct example examples[] = {
        {"auto", "/dev/dri/renderD129 /dev/dri/card2 /dev/nvidia1"}, {"none", ""},
        {"0,2", "/dev/dri/renderD128 /dev/dri/card1 /dev/nvidia0"},  {"4-9", ""},
        {"tesla", FAILS "is not auto, none, or GPU numbers"},
    };

    put_file("sys/class/drm/card1/card1-DP-1/status", "disconnected\n");
    put_file("sys/class/drm/card2/card2-DP-2/status", "disconnected\n");
    put_file("sys/class/drm/card2/card2-HDMI-A-1/status", "connected\n");
    put_file("sys/bus/pci/devices/0000:02:00.0/boot_vga", "0\n");
    put_file("sys/bus/pci/devices/0000:03:00.0/boot_vga", "1\n");
    expect_each(screens_by, examples);
}

TEST(the_screen_opens_for_the_session_and_the_gateway_for_a_gpu)
{
    log_in(DRIVER_ANSWERS, "");
    expect(fence_of(ANA), SCREEN " @0-7");
    expect(limits_of(SESSION), "open");
    assert_false(gateway_opens());
    fake_grant(ANA, "L1", "3", "0-1");
    assert_false(gateway_opens());

    struct grant same_gpu = fake_grant(ANA, "L2", "2", "4-5");
    assert_true(gateway_opens());
    release(same_gpu);
    assert_false(gateway_opens());

    seat.unreadable = true;
    sync_ana();
    assert_false(gateway_opens());
    seat.unreadable = false;
    seat.session.state = "closing";
    sync_ana();
    expect(fence_of(ANA), "/dev/nic0 @0-7");
    assert_true(gateway_opens());
}

TEST(a_console_that_becomes_a_desktop_loses_its_own_filter)
{
    boot(NO_DRIVER, "");
    seat.session = (struct seat_session){"c1", ANA, .type = "tty", .state = "active"};
    fake_start(ANA, SESSION, NULL);
    sync_ana();
    assert_string_not_equal(limits_of(SESSION), "open");
    seat.session.type = "wayland";
    sync_ana();
    expect(limits_of(SESSION), "open");
}

static void expect_only_computing_blocks_a_lease(int driver)
{
    log_in(driver, "");
    drawing(SESSION, SCREEN, SCREEN);
    struct fake_process *work = computing(MANAGER, SCREEN, SCREEN);

    assert_non_null(strstr(fake_reserve(BEN, TESLA), format("process %d", work->pid)));
    work->alive = false;
    watch_for(2);
    expect(all_grants(), "L1:active");
}

TEST(drawing_blocks_no_lease_with_lists)
{
    expect_only_computing_blocks_a_lease(DRIVER_ANSWERS);
}

TEST(drawing_blocks_no_lease_without_lists)
{
    expect_only_computing_blocks_a_lease(DRIVER_HANGS);
}

TEST(the_systems_drawing_needs_no_name_and_an_ssh_users_is_work)
{
    boot(DRIVER_ANSWERS, "");
    struct fake_process *server = fake_start(0, "kiosk.service", SCREEN);
    server->context = SCREEN;
    fake.graphics_only = server->pid;
    expect(fake_reserve(BEN, TESLA), "L1: gpu 2 (tesla)");

    fake.graphics_only = drawing("session-2.scope", NULL, "/dev/nvidia0")->pid;
    server->alive = false;
    assert_non_null(
        strstr(fake_reserve(BEN, (struct request){.gres = "gpu:a100:2"}), "without a lease"));
}

static void expect_only_the_desktops_drawing_outlives_a_lease(int driver, const char *policy)
{
    struct fake_process *compositor = log_in(driver, policy);
    struct grant lease = fake_grant(ANA, "L1", "1-3", "4-5");
    struct fake_process *browser = drawing(MANAGER, "/dev/nvidia1," SCREEN, SCREEN),
                        *work = computing(SESSION, SCREEN, SCREEN),
                        *with_nic = drawing(SESSION, "/dev/nic0", NULL),
                        *remote = drawing("session-2.scope", SCREEN, SCREEN);

    remote->name = "gnome-shell";
    fake.graphics_only = remote->pid;
    release(lease);
    fake_grant(BEN, "L2", "1-2", "4-5");
    watch_for(200);
    assert_true(compositor->alive && browser->alive);
    assert_false(work->alive || with_nic->alive || remote->alive);
}

TEST(the_end_of_a_lease_with_lists)
{
    expect_only_the_desktops_drawing_outlives_a_lease(DRIVER_ANSWERS, "");
}

TEST(the_end_of_a_lease_without_lists)
{
    expect_only_the_desktops_drawing_outlives_a_lease(NO_DRIVER, "");
}

TEST(the_end_of_an_exempt_users_lease)
{
    expect_only_the_desktops_drawing_outlives_a_lease(NO_DRIVER, "Exempt=yes");
}

TEST(the_clean_up_of_deny_leaves_the_desktop)
{
    struct fake_process *compositor = log_in(NO_DRIVER, "NoGrant=deny");
    struct grant lease = fake_grant(ANA, "L1", "0", "0-1");
    struct fake_process *panel = fake_start(ANA, SESSION, NULL),
                        *cron = fake_start(ANA, "gres-batch-1.scope", NULL);

    expect(fence_of(ANA), "/dev/nvidia0 " SCREEN " @0-7");
    release(lease);
    assert_true(compositor->alive && panel->alive);
    assert_false(cron->alive);
}

TEST(a_child_does_not_inherit_the_compositors_drawing)
{
    struct fake_process *compositor = log_in(DRIVER_ANSWERS, "");
    struct grant lease = fake_grant(ANA, "L1", "2", "4-5");
    struct fake_process *notebook = computing(MANAGER, SCREEN, NULL);

    notebook->parent = compositor->pid;
    release(lease);
    assert_true(notebook->alive);
}

TEST(computing_on_the_screen_ends_while_another_holds_it)
{
    log_in(DRIVER_ANSWERS, "");
    fake_grant(ANA, "L1", "0", "0-1");
    struct fake_process *own = computing(MANAGER, "/dev/nvidia0," SCREEN, "/dev/nvidia0"),
                        *video = computing(MANAGER, SCREEN, SCREEN);

    fake.graphics_only = video->pid;
    fake_grant(BEN, "L2", "2", "4-5");
    watch_for(200);
    assert_true(own->alive);
    own->context = SCREEN;
    watch_for(2);
    assert_false(own->alive);
    assert_true(video->alive);
}

TEST(or_after_a_minute_without_lists)
{
    struct fake_process *compositor = log_in(DRIVER_HANGS, "");
    struct fake_process *work = computing(MANAGER, SCREEN, SCREEN);

    fake_grant(BEN, "L1", "2", "4-5");
    watch_for(58);
    assert_true(work->alive);
    watch_for(6);
    assert_false(work->alive);

    work = computing(MANAGER, SCREEN, SCREEN);
    watch_for(64);
    assert_false(work->alive);
    compositor->searches = 0;
    watch_for(200);
    assert_true(compositor->alive);
    assert_in_range(compositor->searches, 1, 5);
}

TEST(a_screen_that_nobody_holds_costs_no_question)
{
    log_in(DRIVER_ANSWERS, "");
    watch_for(200);
    assert_int_equal(fake.questions, 0);
    assert_false(user_has_spared(view, ANA));
}

TEST(what_a_desktop_leaves_behind_may_not_draw_on_anothers_gpu)
{
    log_in(DRIVER_ANSWERS, "");
    struct fake_process *left = drawing(SESSION, SCREEN, SCREEN);

    fake.graphics_only = left->pid;
    fake_grant(BEN, "L1", "2", "4-5");
    watch_for(10);
    assert_true(left->alive);
    seat.session.state = "closing";
    sync_ana();
    watch_for(2);
    assert_false(left->alive);
}

TEST(before_a_slow_driver_answers_any_gpu_may_be_the_screen)
{
    log_in(DRIVER_ANSWERS, "");
    struct inventory known = view->inventory;

    view->inventory.gres.n = 0;
    view->inventory.awaits = "the driver is starting";
    view->inventory.unowned = split(scratch, "/dev/nvidia0 " SCREEN, " ");
    struct screens early = screens_for_desktop(view, &(struct holdings){0}, &(struct screens){0});
    expect(joined(early.files), "/dev/nvidia0 " SCREEN);
    expect(joined(early.shut), "char-401");

    view->inventory = known;
    view->policy.everyone.of[SET_SCREENS].value = SCREENS_AUTO;
    expect(joined(screens_for_desktop(view, &(struct holdings){0}, &early).files), "");
}

TEST(nothing_that_is_watched_is_killed_while_the_driver_is_at_fault)
{
    log_in(DRIVER_ANSWERS, "");
    fake_grant(ANA, "L1", "0", "0-1");
    struct grant second = fake_grant(ANA, "L2", "1", "2-3");
    struct fake_process *spared = computing("session-2.scope", "/dev/nvidia1", NULL),
                        *in_desktop = computing(MANAGER, SCREEN, NULL);

    release(second);
    fake_grant(BEN, "L3", "1-2", "4-5");
    fake.fault = "the driver's library and module differ";
    watch_for(300);
    assert_true(spared->alive && in_desktop->alive);

    /* The minute of blindness begins only when the fault is over. */
    fake.fault = NULL;
    fake.driver = DRIVER_HANGS;
    watch_for(58);
    assert_true(spared->alive && in_desktop->alive);
    watch_for(6);
    assert_false(spared->alive || in_desktop->alive);
}

TEST(an_end_during_a_fault_leaves_what_may_be_innocent_to_the_watch)
{
    boot(DRIVER_ANSWERS, "");
    struct grant first = fake_grant(ANA, "L1", "0", "0-1"),
                 second = fake_grant(ANA, "L2", "1", "2-3"),
                 bens = fake_grant(BEN, "L3", "2", "4-5");
    struct fake_process *notebook = computing(MANAGER, "/dev/nvidia0,/dev/nvidia1", NULL),
                        *work = computing(MANAGER, "/dev/nvidia0,/dev/nvidia1", "/dev/nvidia1"),
                        *on_last_gpu = fake_start(BEN, "session-3.scope", SCREEN);

    fake.fault = "the driver's library and module differ";
    release(second);
    release(first);
    release(bens);
    watch_for(200);
    assert_true(notebook->alive && work->alive);
    assert_false(on_last_gpu->alive);
    fake.fault = NULL;
    watch_for(2);
    assert_true(notebook->alive);
    assert_false(work->alive);
}
