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
    static struct load load = {0, 97, 3 * GIB / 2, 16 * GIB};
    static struct ticket tickets[] = {
        {.id = "L4", .user = "cy", .refusal = "over the quota"},
        {.id = "L5",
         .user = "di",
         .request = {.gres = "gpu:3"},
         .since = 910,
         .waits_for = "gpu 0"},
    };
    static const char *file = "/dev/nvidia1";
    static struct stray stray = {42, 0, "eve", "python", {&file, 1}};
    struct status status = idle_node();

    struct grant *lease = lease_for(&status.census, &inventory, "ana", "L1", "gpu");
    lease->end = 8200;
    lease->note = "a\033[2J\n\xff";
    lease_for(&status.census, &inventory, "日本語日本", "L2", "shard:2");
    lease_for(&status.census, &inventory, "bob", "L3", "shard,tape")->state = GRANT_ENDING;
    status.census.tickets = tickets;
    status.census.n_tickets = ARRAY_SIZE(tickets);
    status.usage = (struct usage){&load, 1, &stray, 1};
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

    lease_for(&status.census, &inventory, "ana", "L1", "gpu")->note = "長い長い長い長い長いメモ";
    status_draw(&screen, &status);
    assert_non_null(strstr(text_get(&screen.text), "no limit  長い長い長い...\n"));
    assert_non_null(strstr(drawn(status, false), "いメモ\n"));
}

TEST(what_the_inventory_has_lost_is_still_shown)
{
    struct status status = idle_node();

    lease_for(&status.census, &inventory, "ana", "L1", "gpu")->gres->withheld = true;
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
    expect(member(object, "gres", 2, "free"), "0");
    expect(member(object, "gres", 4, "index"), "null");
    expect(member(object, "queue", 0, "id"), "\"L5\"");
    expect(member(object, "strays", 0, "pid"), "42");
    json_decref(object);
}

TEST(loads_go_by_minor_uuid_and_render_node)
{
    struct inventory mixed =
        inventory_of("Name=gpu File=/dev/nvidia1\n"
                     "Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap[21-22]\n"
                     "Name=gpu File=/dev/dri/renderD[128-129]",
                     "core:2 pu:1");
    struct nvml_device devices[] = {
        {.minor = 0, .mig_enabled = true, .load = -1, .memory_total = 40},
        {.minor = 0, .is_slice = true, .uuid = "MIG-other", .load = -1, .memory_total = 10},
        {.minor = 0,
         .is_slice = true,
         .uuid = "MIG-ours",
         .load = -1,
         .memory_used = 1,
         .memory_total = 5},
        {.minor = 1, .load = 50, .memory_used = 2, .memory_total = 16},
    };
    struct text text = {.pool = scratch};
    struct usage usage = {0};

    mixed.gres.at[1].uuid = "MIG-ours";
    put_file("sys/class/drm/renderD129/device/gpu_busy_percent", "7\n");
    put_file("sys/class/drm/renderD129/device/mem_info_vram_used", "3\n");
    put_file("sys/class/drm/renderD129/device/mem_info_vram_total", "64\n");
    usage_add_loads(scratch, &mixed.gres, &(struct nvml_devices){devices, ARRAY_SIZE(devices)}, ".",
                    &usage);
    EACH (load, usage.loads, usage.n_loads)
        text_add(&text, "%d:%d%%,%d/%d ", load->index, load->percent, (int)load->memory_used,
                 (int)load->memory_total);
    expect(text_get(&text), "0:50%,2/16 1:-1%,1/5 3:7%,3/64 ");
}
