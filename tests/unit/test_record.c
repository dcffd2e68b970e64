/* The records under /run/gres. The literal ones are what version 1 wrote, and must keep opening. */
#include "tests/unit/support.h"

#include "launcher/common/store.h"
#include "pam_gres/grant/protocol.h"
#include "pam_gres/grant/store.h"

#define GRANT_V1 \
    "Version=1\n" \
    "Grant Id=L3 Uid=1001 User=ada Source=local Kind=reservation State=active Cpus=4-5 " \
    "Memory=1073741824 Recorded=77 Start=1000 End=4600 Peers=n2,192.0.2.2 Note=my%20run%23 " \
    "Asker=42 AskerStarted=9 Token=-5\n" \
    "Gres Name=gpu Type=tesla Index=2 Count=1 Capacity=1 Files=/dev/nvidia2,/dev/dri/card1 " \
    "Named=1 Cores=2-3 Cpus=4-7 Uuid=GPU-1 Links=0%2c-1 Env=1\n" \
    "Gres Name=license Index=-1 Count=2 Capacity=5\n" \
    "End\n"

static const struct store *test_store(void)
{
    static struct store store;

    store = (struct store){scratch, "state"};
    put_file("state/users/.keep", "");
    return &store;
}

static const char *describe(const char *text)
{
    struct record record;
    struct grant grant;

    if (record_parse(scratch, "r", text, &record, &problem) < 0 ||
        grant_read(&record, &grant, &problem) < 0)
        return NULL;
    return grant_describe(scratch, &grant, 1000);
}

TEST(grant_of_version_1)
{
    struct text body = {.pool = scratch};
    struct grant grant;

    put_file("state/users/1001/grant.L3", GRANT_V1);
    expect_ok(store_load_grant(test_store(), 1001, "L3", &grant, &problem));
    expect(grant_describe(scratch, &grant, 1000),
           "lease L3: gpu 2 (tesla), 2 license, CPUs 4-5, 1G memory, 1h left");
    expect(gres_text(grant.gres, grant.n_gres),
           "gpu2:tesla=/dev/nvidia2,/dev/dri/card1@2-3 license*2");
    expect(grant.note, "my run#");
    expect(joined(grant.peers), "n2 192.0.2.2");
    assert_int_equal(grant.state, GRANT_ACTIVE);
    grant_write(&body, &grant);
    /* The order of a row's keys means nothing. */
    struct strv written = split(scratch, record_seal(&body), " \n");
    struct strv read = split(scratch, GRANT_V1, " \n");
    strv_sort(&written);
    strv_sort(&read);
    expect(joined(written), joined(read));
}

TEST(node_of_version_1)
{
    struct node node;

    put_file("state/node",
             "Version=1\nNode Name=n1 Source=slurm SetUp=1 Surveyed=1 PolicyStamp=4294967295 "
             "UtcOffset=-18000 Systemd=252 SharedCpus=0-1 OpenDevices=char-1,block-*\n"
             "Device Path=/dev/nvidia0 Number=/dev/char/195:0\nDevice Path=/dev/late\nEnd\n");
    expect_ok(store_load_node(test_store(), &node, &problem));
    expect(format("%s %d %d %u %d %d %zu", node.name, node.source, node.set_up, node.policy_stamp,
                  node.utc_offset, node.systemd_version, node.n_devices),
           "n1 1 1 4294967295 -18000 252 2");
    expect(ids_text(node.shared_cpus), "0-1");
    expect(joined(node.open_devices), "char-1 block-*");
    expect(node.devices[0].number, "/dev/char/195:0");
    assert_null(node.devices[1].number);
}

TEST(fence_scope_and_choice_of_version_1)
{
    struct holdings held;
    struct scopes scopes = {0};

    put_file("state/users/7/fence", "Version=1\nFence Files=/dev/a,/dev/b Cpus=0-5 HasShared=1 "
                                    "SharedCpus=0-1 DeviceStamp=9\nEnd\n");
    put_file("state/users/7/choice", "Version=1\nChoice Id=12\nEnd\n");
    put_file("state/users/7/scope.a.scope",
             "Version=1\nScope Unit=a.scope Grants=12,13 Stays=1 Files=/dev/a Cpus=4-5 Memory=8 "
             "Parent=3 ParentStarted=4\nEnd\n");
    put_file("state/users/7/scope.cut.scope", "Version=1\nScope Unit=cut.scope");
    expect_ok(store_load_holdings(test_store(), 7, &held, &problem));
    expect(format("%d %s %s %d %s %u %s", held.fenced, joined(held.fence.files),
                  ids_text(held.fence.cpus), held.fence.has_shared,
                  ids_text(held.fence.shared_cpus), held.fence.device_stamp, held.choice),
           "1 /dev/a /dev/b 0-5 1 0-1 9 12");
    expect_ok(store_load_scopes(test_store(), 7, &scopes, &problem));
    assert_int_equal(scopes.n, 1);
    EACH (scope, scopes.at, scopes.n)
        expect(format("%s %s %d %d %s %s %d %d %d", scope->unit, joined(scope->grants),
                      scope->command, scope->stays, joined(scope->files), ids_text(scope->cpus),
                      (int)scope->memory, scope->parent.pid, (int)scope->parent.started),
               "a.scope 12 13 0 1 /dev/a 4-5 8 3 4");
}

TEST(any_text_survives_a_round_trip)
{
    char note[256] = "";
    struct call sent = {.id = "",
                        .request = {.note = note, .cpus = -1, .binding = BINDING_DISABLE},
                        .token = INT64_MAX},
                received;

    for (int byte = 1; byte < 256; byte++)
        note[byte - 1] = (char)byte;
    expect_ok(row_save(scratch, "call", &call_row, &sent, &problem));
    expect_ok(row_load(scratch, "call", &call_row, &received, &problem));
    expect(received.request.note, note);
    expect(received.id, "");
    assert_null(received.user);
    assert_true(received.request.cpus == -1 && received.token == INT64_MAX);
    assert_int_equal(received.request.binding, BINDING_DISABLE);
}

TEST(a_record_cut_at_any_byte_is_refused)
{
    for (size_t length = 0; length < strlen(GRANT_V1) - 1; length++)
        expect(describe(pool_strndup(scratch, GRANT_V1, length)), FAILS "r:");
}

TEST(unknown_parts_are_skipped_and_bad_ones_refused)
{
    static const struct example examples[] = {
        {"Version=1\nLater A=1\nGrant Id=5 User=a Later=1\nEnd", "job 5: no GRES"},
        {"Version=2\nGrant Id=5 User=a\nEnd", FAILS "version 2, from a newer pam_gres"},
        {"Grant Id=5 User=a\nEnd", FAILS "it has no version"},
        {"Version=1\nGrant Id=5 User=a\n", FAILS "r: the record is cut off"},
        {"Version=1\nEnd", FAILS "no Grant row"},
        {"Version=1\nGrant Id=../5 User=a\nEnd", FAILS "damaged"},
        {"Version=1\nGrant Id=5 User=a\nGres Index=1\nEnd", FAILS "damaged"},
        {"Version=1\nGrant Id=5 User=a%00\nEnd", FAILS "r:2: the record is damaged at User="},
        {"Version=1\nGrant Id=5 User=a%4\nEnd", FAILS "damaged at User="},
        {"Version=1\nGrant Id=5 User=a Uid=4294967296\nEnd", FAILS "damaged at Uid="},
        {"Version=1\nGrant Id=5 User=a State=later\nEnd", FAILS "damaged at State="},
    };
    expect_each(describe, examples);
}

TEST(a_damaged_grant_gives_nothing_and_spares_the_others)
{
    struct holdings held;

    put_file("state/users/1001/grant.L3", GRANT_V1);
    put_file("state/users/1001/grant.L4", GRANT_V1);
    put_file("state/users/1001/grant.L5", "Version=1\n");
    put_file("state/users/1001/grant.L6", "Version=1\nGrant Id=L6 Uid=1001 User=ada\nEnd\n");
    assert_int_equal(chmod("state/users/1001/grant.L6", 0666), 0);
    expect_ok(store_load_holdings(test_store(), 1001, &held, &problem));
    assert_int_equal(held.n_grants, 1);
    expect(joined(held.damaged_ids), "L4 L5 L6");

    expect_ok(store_load_holdings(test_store(), 1002, &held, &problem));
    assert_int_equal(held.n_grants, 0);
    assert_int_equal(chmod("state/users", 0777), 0);
    expect_error(store_load_holdings(test_store(), 1001, &held, &problem), "not trusted");
}

static uint32_t settled_stamp(const struct store *store)
{
    await_clock_tick();
    return store_stamp(store, 7);
}

TEST(the_stamp_follows_the_node_and_one_user)
{
    struct store store = {scratch, absolute("stamped")};

    put_file("stamped/node", "one");
    expect_ok(directory_make("stamped/users", &problem));
    assert_int_equal(settled_stamp(&store), 0);
    expect_ok(store_save_choice(&store, 7, "L1", &problem));
    uint32_t first = settled_stamp(&store);
    assert_int_not_equal(first, 0);
    expect_ok(store_save_choice(&store, 8, "L2", &problem));
    assert_int_equal(settled_stamp(&store), first);

    expect_ok(store_save_choice(&store, 7, "L3", &problem));
    uint32_t second = settled_stamp(&store);
    assert_int_not_equal(second, first);
    expect_ok(file_write("stamped/node", "two", 0644, &problem));
    assert_int_not_equal(settled_stamp(&store), second);
}

TEST(each_type_of_record_has_its_own_version)
{
    static const struct field fields[] = {{"Number", FIELD_INT, 0, NULL}};
    static const struct row_type old = RECORD_TYPE("Thing", 1, int, fields),
                                 newer = RECORD_TYPE("Thing", 2, int, fields);
    struct store store = {scratch, "."};
    int number = 7;

    expect_ok(row_save(scratch, "thing", &newer, &number, &problem));
    expect_error(row_load(scratch, "thing", &old, &number, &problem), "has version 2");
    expect_ok(row_save(scratch, "thing", &old, &number, &problem));
    expect_ok(row_load(scratch, "thing", &newer, &number, &problem));

    struct holdings holdings;
    store.directory = absolute("state");
    put_file("state/users/7/grant.L1", "Version=2\nGrant Id=L1 Uid=7 User=a Kind=new\nEnd\n");
    put_file("state/users/7/grant.L2", "Version=1\nGrant Id=L2 Uid=7 User=a\nEnd\n");
    expect_ok(store_load_holdings(&store, 7, &holdings, &problem));
    assert_true(holdings.n_grants == 1 && holdings.damaged_ids.n == 1);
}
