/* When a submitted run's use is sampled, and what counts as its own. */
#include "launcher/upkeep/run_meter.h"
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

static int64_t due(int64_t last, int64_t first, int64_t second)
{
    int64_t begun[] = {first * USEC_PER_SEC, second * USEC_PER_SEC};

    return meter_due(&(struct moments){begun, second ? 2 : 1}, last * USEC_PER_SEC) / USEC_PER_SEC;
}

TEST(samples_begin_after_a_second_and_grow_rarer)
{
    assert_int_equal(meter_due(&(struct moments){0}, 5), 0);
    assert_int_equal(due(0, 100, 0), 101);
    assert_int_equal(due(101, 100, 0), 103);
    assert_int_equal(due(250, 100, 0), 255);
    assert_int_equal(due(9000, 100, 0), 9010);
    /* A new run brings the next one forward, but runs that follow each other do not crowd them. */
    assert_int_equal(due(9000, 100, 9004), 9005);
    assert_int_equal(due(9000, 100, 9000), 9002);
}

TEST(the_load_is_weighted_by_time)
{
    struct run_use use = {0};

    meter_add_reading(&use, (struct gpu_reading){7, -1}, 1);
    assert_int_equal(use.load_seconds, 0);
    meter_add_reading(&use, (struct gpu_reading){9, 100}, 2);
    meter_add_reading(&use, (struct gpu_reading){3, 50}, 2);
    meter_add_reading(&use, (struct gpu_reading){3, 0}, 10);
    assert_int_equal(use.load_sum / use.load_seconds, 20);
    assert_int_equal(use.peak_gpu_memory, 9);
}

static struct driver_gpu gpus[] = {
    {"/dev/nvidia0", .load = 90, .memory_used = 900, .lists = true},
    {"/dev/nvidia1", .load = 10, .memory_used = 900, .lists = true},
    {"/dev/nvidia2", .load = 100, .memory_used = 5000, .lists = true},
};
static struct gpu_context contexts[] = {{"/dev/nvidia0", 1, .memory = 100},
                                        {"/dev/nvidia0", 2, .memory = 200},
                                        {"/dev/nvidia1", 1, .memory = 250},
                                        {"/dev/nvidia2", 3, .memory = 4000}};

static struct grant two_gpus(void)
{
    struct inventory inventory = inventory_of("Name=gpu File=/dev/nvidia[0-2]", "core:4 pu:1");

    return *lease_for(&(struct all_records){0}, &inventory, "ana", "L1", "gpu:2");
}

/* The run's one process is pid 1. */
static const char *reading(const struct grant *lease, const struct grant *holder, size_t n_contexts)
{
    struct drivers drivers = {
        .gpus = gpus, .n_gpus = ARRAY_SIZE(gpus), .contexts = contexts, .n_contexts = n_contexts};
    struct gpu_reading read =
        meter_read_gpus(&drivers, lease, holder, &(struct pids){&(pid_t){1}, 1});

    return format("%d %d%%", (int)read.memory, read.load);
}

TEST(a_whole_gpu_counts_whole_and_a_share_by_its_processes)
{
    struct grant lease = two_gpus();

    expect(reading(&lease, &lease, 4), "300 50%");
    expect(reading(&lease, &lease, 0), "0 50%");
    lease.n_gres = 1;
    lease.gres->share = 1000;
    expect(reading(&lease, &lease, 4), "100 90%");
}

TEST(a_run_in_a_reservation_has_its_part_and_its_processes)
{
    struct grant reservation = two_gpus();

    expect(reading(&(struct grant){.part = ids("0")}, &reservation, 4), "100 90%");
    expect(reading(&(struct grant){.part = ids("0-1")}, &reservation, 4), "250 50%");
    expect(reading(&(struct grant){0}, &reservation, 4), "0 -1%");
}

TEST(without_a_list_only_a_whole_gpu_has_a_figure)
{
    struct grant lease = two_gpus();

    lease.n_gres = 1;
    gpus[0].lists = false;
    expect(reading(&lease, &lease, 0), "900 90%");
    lease.gres->share = 1000;
    expect(reading(&lease, &lease, 0), "0 90%");
    gpus[0].lists = true;
}
