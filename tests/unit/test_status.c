/* The table and the JSON of `gres status`, and the loads behind them. */
#include <stdlib.h>

#include "launcher/cli/status.h"
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

#define GIB (INT64_C(1) << 30)

static struct inventory inventory;
static const struct node node = {.name = "n1", .set_up = true};

static struct status idle_node(void)
{
    inventory = inventory_of("Name=gpu Type=t4 File=/dev/nvidia[0-2]\n"
                             "Name=shard Count=4 File=/dev/nvidia2\nName=tape Count=2",
                             "core:4 pu:1");
    return (struct status){.node = &node, .inventory = &inventory, .now = 1000};
}

static struct status busy_node(void)
{
    static struct load load = {0, 97, 3 * GIB / 2, 16 * GIB, true};
    static struct ticket tickets[] = {
        {.id = "L5",
         .user = "di",
         .request = {.gres = "gpu:3"},
         .since = 910,
         .waits_for = "gpu 0"},
    };
    static const char *file = "/dev/nvidia1";
    static struct gres_process stray = {42, 0, "eve", "python", .files = {&file, 1}},
                               user = {7, 0, "ana", "train", .memory = GIB};
    struct status status = idle_node();

    struct grant *lease = lease_for(&status.records, &inventory, "ana", "L1", "gpu");
    lease->end = 8200;
    lease->note = "a\033[2J\n\xff";
    lease_for(&status.records, &inventory, "日本語日本", "L2", "shard:2");
    lease_for(&status.records, &inventory, "bob", "L3", "shard,tape")->state = GRANT_ENDING;
    status.records.tickets = tickets;
    status.records.n_tickets = ARRAY_SIZE(tickets);
    status.usage = (struct usage){NULL, &load, 1, .users = {&user, 1}, .strays = {&stray, 1}};
    return status;
}

static const char *drawn(struct status status, bool colour)
{
    struct screen screen = {.text = {.pool = scratch}, .colour = colour};

    status_draw(&screen, &status);
    return text_get(&screen.text);
}

TEST(an_idle_node_has_few_columns)
{
    expect(drawn(idle_node(), false), "n1: local leases\n\n"
                                      "GRES     TYPE  STATE\n"
                                      "gpu 0    t4    free\n"
                                      "gpu 1    t4    free\n"
                                      "gpu 2    t4    free\n"
                                      "shard 2  t4    4/4 free\n"
                                      "tape           2/2 free\n");
}

TEST(holders_queue_and_strays)
{
    expect(
        drawn(busy_node(), false),
        "n1: local leases\n\n"
        "GRES     TYPE  STATE     HOLDER          GRANT  CPUS      LEFT  LOAD   MEMORY  NOTE\n"
        "gpu 0    t4    held      ana             L1     0           2h   97%  1.5/16G  a?[2J??\n"
        "gpu 1    t4    open\n"
        "gpu 2    t4    as shard\n"
        "shard 2  t4    1/4 free  日本語日本 (2)  L2     1     no limit\n"
        "                         bob (1)         L3     2       ending\n"
        "tape           1/2 free  bob (1)         L3     2       ending\n"
        "\nProcesses\n"
        "GRES   PID  USER  COMMAND  MEMORY\n"
        "gpu 0    7  ana   train        1G\n"
        "\nQueue\n"
        "#  ID  USER  REQUEST  WAITED  WAITS FOR\n"
        "1  L5  di    gpu:3     1m30s  gpu 0\n"
        "\nOpen without a grant\n"
        "PID  USER  COMMAND  FILES\n"
        " 42  eve   python   /dev/nvidia1\n");
    assert_non_null(strstr(drawn(busy_node(), true), "\033[31mopen\033[0m"));
    assert_null(strstr(drawn(busy_node(), true), "\033[2J"));
}

TEST(a_long_note_ends_at_the_edge)
{
    struct screen screen = {.text = {.pool = scratch}, .width = 71};
    struct status status = idle_node();

    lease_for(&status.records, &inventory, "ana", "L1", "gpu")->note = "長い長い長い長い長いメモ";
    status_draw(&screen, &status);
    assert_non_null(strstr(text_get(&screen.text), "no limit  長い長い長い...\n"));
    assert_non_null(strstr(drawn(status, false), "いメモ\n"));
}

TEST(what_the_inventory_has_lost_is_still_shown)
{
    struct status status = idle_node();

    lease_for(&status.records, &inventory, "ana", "L1", "gpu")->gres->withheld = true;
    assert_non_null(strstr(drawn(status, false), "\ngpu 0    t4    free\n"));
    assert_non_null(strstr(drawn(status, false), "\ngpu 0    t4    withheld  ana"));
}

static const char *member(json_t *object, const char *list, size_t position, const char *key)
{
    char *dumped =
        json_dumps(json_object_get(json_array_get(json_object_get(object, list), position), key),
                   JSON_ENCODE_ANY | JSON_COMPACT);
    const char *copy = pool_strdup(scratch, or_else(dumped, "missing"));

    free(dumped);
    return copy;
}

TEST(as_json)
{
    struct status status = busy_node();
    json_t *object = status_json(scratch, &status);

    expect(member(object, "grants", 0, "note"), "\"a?[2J??\"");
    expect(member(object, "grants", 0, "source"), "\"local\"");
    expect(member(object, "grants", 0, "time_left"), "7200");
    expect(member(object, "grants", 1, "end"), "null");
    expect(member(object, "gres", 0, "holders"),
           "[{\"grant\":\"L1\",\"user\":\"ana\",\"count\":1}]");
    expect(member(object, "gres", 0, "load"), "97");
    expect(member(object, "gres", 0, "processes"),
           "[{\"pid\":7,\"user\":\"ana\",\"uid\":0,\"command\":\"train\",\"container\":null,"
           "\"memory\":1073741824}]");
    expect(member(object, "gres", 1, "processes"), "null");
    expect(member(object, "gres", 2, "free"), "0");
    expect(member(object, "gres", 4, "index"), "null");
    expect(member(object, "queue", 0, "id"), "\"L5\"");
    expect(member(object, "strays", 0, "pid"), "42");
    json_decref(object);
}

static void add_run(struct status *status, const char *id, const char *array, const char *waits_for)
{
    *PUSH(scratch, status->records.tickets, status->records.n_tickets) =
        (struct ticket){id,
                        0,
                        "ana",
                        GRANT_SUBMIT,
                        {.gres = "gpu"},
                        .since = 940,
                        .array = array,
                        .held = after_prefix(waits_for, "gres unhold") ? HELD_BY_USER : NOT_HELD,
                        .waits_for = waits_for};
}

TEST(brief_json_has_the_head_of_the_queue_and_the_viewers_own)
{
    struct status status = idle_node();

    for (int i = 1; i <= 1000; i++) {
        add_run(&status, lease_id(scratch, i), i <= 500 ? "L1-L500" : NULL, "");
        status.records.tickets[i - 1].uid = i > 900 ? 1001 : 1002;
    }
    status.viewer = 1001;
    json_auto_t *whole = status_json(scratch, &status);
    status.is_brief = true;
    json_auto_t *brief = status_json(scratch, &status);
    assert_int_equal(json_array_size(json_object_get(whole, "queue")), 1000);
    assert_int_equal(json_array_size(json_object_get(brief, "queue")), 100);
    assert_int_equal(json_integer_value(json_object_get(brief, "queue_length")), 1000);
    expect(member(brief, "arrays", 0, "waiting"), "500");
    expect(member(brief, "queue", 1, "place"), "501");
    expect(member(brief, "queue", 50, "id"), "\"L901\"");
}

/* Of L1-L8, three have ended, and L4 did so after the records were read. */
static struct status sweeping_node(bool is_owner)
{
    struct own_runs own = {.arrays = &(struct array_ends){"L1-L8", {"L1,L3-L4", "L2"}},
                           .n_arrays = 1};
    struct text body = {.pool = scratch};
    struct status status = idle_node();
    struct record record;

    lease_for(&status.records, &inventory, "ana", "L4", "gpu")->array = "L1-L8";
    add_run(&status, "L7", "L1-L8", "gpu 0");
    add_run(&status, "L6", "L1-L8", "its turn, after L7");
    add_run(&status, "L9", NULL, "its turn, after L6");
    add_run(&status, "L8", "L1-L8", "its turn, after L9");
    add_run(&status, "L5", "L1-L8", "gres unhold L5");
    (void)own_runs_add_command(scratch, &own, 9, "plot\033[2J");
    for (int number = 4; number <= 8; number++)
        (void)own_runs_add_command(scratch, &own, number, "train --fast");
    assert_int_equal(own.n_commands, 2);
    row_write(&body, &reply_row, &(struct reply){0});
    own_runs_write(&body, is_owner ? &own : &(struct own_runs){0});
    expect_ok(record_parse(scratch, "reply", record_seal(&body), &record, &problem));
    expect_ok(own_runs_read(&record, &status.own, &problem));
    own_runs_sort(&status.own);
    return status;
}

TEST(an_array_is_one_line_with_its_counts)
{
    struct screen screen = {.text = {.pool = scratch}, .width = 80};
    struct status status = sweeping_node(true);

    status_draw(&screen, &status);
    expect(strstr(text_get(&screen.text), "Queue"),
           "Queue\n"
           "#  ID     USER  REQUEST  WAITED  WAITS FOR\n"
           "1  L1-L8  ana   gpu          1m  1 running, 3 waiting, 1 held, 2 succeeded, 1\n"
           "                                 failed; the next waits for gpu 0\n"
           "3  L9     ana   gpu          1m  its turn, after L6\n"
           "\nCommands\n"
           "ID  STATE    COMMAND\n"
           "L4  running  train --fast\n"
           "L7  waiting  train --fast\n"
           "L9  waiting  plot?[2J\n");
    expect(
        strstr(drawn(sweeping_node(false), false), "1  L1-L8"),
        "1  L1-L8  ana   gpu          1m  1 running, 3 waiting, 1 held; the next waits for gpu 0\n"
        "3  L9     ana   gpu          1m  its turn, after L6\n");
    status.records.n_tickets = 0;
    assert_non_null(
        strstr(drawn(status, false), "\nL1-L8  ana   1 running, 2 succeeded, 1 failed\n"));
}

TEST(json_has_each_run_and_the_arrays)
{
    struct status own = sweeping_node(true), others = sweeping_node(false);
    json_t *object = status_json(scratch, &own);

    expect(member(object, "grants", 0, "command"), "\"train --fast\"");
    expect(member(object, "queue", 2, "array"), "null");
    expect(member(object, "queue", 4, "array"), "\"L1-L8\"");
    expect(member(object, "queue", 4, "command"), "\"train --fast\"");
    expect(member(object, "arrays", 0, "succeeded"), "2");
    expect(member(object, "arrays", 0, "cancelled"), "0");
    expect(member(object, "arrays", 1, "name"), "missing");
    json_decref(object);
    object = status_json(scratch, &others);
    expect(member(object, "grants", 0, "command"), "null");
    expect(member(object, "arrays", 0, "waiting"), "3");
    expect(member(object, "arrays", 0, "succeeded"), "null");
    json_decref(object);
}

TEST(a_run_in_a_reservation_is_beside_its_part)
{
    struct status status = idle_node();

    lease_for(&status.records, &inventory, "ana", "L1", "gpu:2");
    struct holdings *holdings = status.records.users;
    *PUSH(scratch, holdings->grants, holdings->n_grants) = (struct grant){
        "L2", holdings->uid, "ana", .kind = GRANT_SUBMIT, .within = "L1", .part = ids("1")};
    expect(strstr(drawn(status, false), "gpu 0"),
           "gpu 0    t4    held      ana     L1        0-1   no limit\n"
           "gpu 1    t4    held      ana     L1        0-1   no limit\n"
           "                         ana     L2 in L1\n"
           "gpu 2    t4    free\n"
           "shard 2  t4    4/4 free\n"
           "tape           2/2 free\n");
}

TEST(idle_time_outages_and_a_silent_driver)
{
    struct status status = idle_node();
    struct grant *lease = lease_for(&status.records, &inventory, "ana", "L1", "gpu");

    lease->idle = true;
    lease->last_used = 700;
    status.outages = (struct outage[5]){[1] = {OUTAGE_DRAINED, "fan\033[2J", 940}};
    status.usage.silence = "the GPU driver has not answered for 9s";
    expect(drawn(status, false),
           "n1: local leases\n"
           "Loads and processes are not known: the GPU driver has not answered for 9s.\n\n"
           "GRES     TYPE  STATE     HOLDER  GRANT  CPUS      LEFT  IDLE\n"
           "gpu 0    t4    held      ana     L1     0     no limit    5m\n"
           "gpu 1    t4    drained\n"
           "gpu 2    t4    free\n"
           "shard 2  t4    4/4 free\n"
           "tape           2/2 free\n"
           "\nOut of service\n"
           "GRES   STATE    FOR  REASON\n"
           "gpu 1  drained   1m  fan?[2J\n");
}

TEST(loads_go_by_file_and_a_slice_has_not_its_parents)
{
    struct inventory mixed =
        inventory_of("Name=gpu File=/dev/nvidia1\n"
                     "Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap[21-22]\n"
                     "Name=gpu File=/dev/dri/renderD[128-129]",
                     "core:2 pu:1");
    struct driver_gpu gpus[] = {
        {"/dev/nvidia0", .mig_enabled = true, .load = -1, .memory_total = 40},
        {"/dev/nvidia-caps/nvidia-cap31", .is_slice = true, .load = -1, .memory_total = 10},
        {"/dev/nvidia-caps/nvidia-cap22", .is_slice = true, .load = -1, .memory_total = 5},
        {"/dev/nvidia1", .load = 50, .memory_total = 16},
        {"/dev/dri/renderD129", .load = 7, .memory_total = 64},
    };
    struct text text = {.pool = scratch};
    struct usage usage = {0};

    usage_add_loads(scratch, &mixed.gres, &(struct drivers){.gpus = gpus, ARRAY_SIZE(gpus)},
                    &usage);
    EACH (load, usage.loads, usage.n_loads)
        text_add(&text, "%d:%d%%,%d ", load->index, load->percent, (int)load->memory_total);
    expect(text_get(&text), "0:50%,16 1:-1%,5 3:7%,64 ");
}
