/* Changing a grant's record while others read and change it. */
#include <sys/capability.h>
#include <sys/stat.h>

#include "launcher/ending/end_grant.h"
#include "tests/unit/support.h"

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
    struct view view = {.pool = scratch, .store = {scratch, "state"}};
    struct grant seen = {.id = "L1", .user = "alice", .state = GRANT_ACTIVE, .end = 100};
    struct grant recorded = seen;

    put_file("state/users/0/choice", "");
    recorded.end = 200;
    expect_ok(store_save_grant(&view.store, &recorded, &problem));
    assert_int_equal(
        grant_mark_unless_extended(&view, &seen, BECAUSE(END_TIME_UP, "its time is up")), -EAGAIN);
    expect_ok(store_load_grant(&view.store, 0, "L1", &recorded, &problem));
    assert_int_equal(recorded.state, GRANT_ACTIVE);

    expect_ok(grant_mark_unless_extended(&view, &recorded, BECAUSE(END_TIME_UP, "its time is up")));
    expect_ok(store_load_grant(&view.store, 0, "L1", &recorded, &problem));
    assert_int_equal(recorded.state, GRANT_ENDING);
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
    struct view view = {.pool = scratch, .store = {scratch, absolute("state")}};
    struct grant grant = {.id = "L1", .uid = 7, .user = "ana", .state = GRANT_ACTIVE}, marked;

    put_file("state/node", "");
    expect_ok(directory_make("state/users", &problem));
    expect_ok(store_save_grant(&view.store, &grant, &problem));
    assert_int_equal(chmod("state/users/7", 0555), 0);
    obey_file_modes();
    await_clock_tick();
    uint32_t stamp = store_stamp(&view.store, 7);

    expect_ok(grant_mark_ending(&view, &grant, RELEASED));
    await_clock_tick();
    assert_int_not_equal(store_stamp(&view.store, 7), stamp);
    expect_ok(store_load_grant(&view.store, 7, "L1", &marked, &problem));
    assert_int_equal(marked.state, GRANT_ENDING);
    assert_null(marked.reason); /* which only a new record would have */
    assert_int_equal(chmod("state/users/7", 0755), 0);
}
