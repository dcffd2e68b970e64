/* The allow-list that leaves everything open but the GRES. */
#include "tests/unit/support.h"

#include "launcher/inventory/devices.h"

#define MAJORS \
    "Character devices:\n  1 mem\n 10 misc\n195 nvidia\n195 nvidiactl\n226 drm\n" \
    "508 nvidia-caps-imex-channels\n509 nvidia-caps\n%s\nBlock devices:\n  8 sd\n195 other\n"

static struct node node;
static const char *capabilities;

static const char *open_beside(const char *files, const char *more_majors)
{
    static struct device_node nodes[] = {
        {"/dev/null", false, 1, 3},
        {"/dev/fuse", false, 10, 229},
        {"/dev/fpga0", false, 10, 60},
        {"/dev/alias-of-fpga0", false, 10, 60},
        {"/dev/nvidia0", false, 195, 0},
        {"/dev/nvidia1", false, 195, 1},
        {"/dev/dri/card0", false, 226, 0},
        {"/dev/dri/card1", false, 226, 1},
        {"/dev/dri/renderD128", false, 226, 128},
        {"/dev/nvidia-caps/nvidia-cap1", false, 509, 1},
        {"/dev/unlisted", false, 240, 0},
        {"/dev/sda", true, 8, 0},
        {"/dev/sdb", true, 8, 16},
    };
    struct device_survey survey = {
        format(MAJORS, more_majors), capabilities, {nodes, ARRAY_SIZE(nodes)}};
    struct strv guarded = split(scratch, files, " ");

    devices_compute(scratch, &survey, &guarded, &node);
    return joined(node.open_devices);
}

static const char *numbers(void)
{
    struct strv each = {0};

    EACH (device, node.devices, node.n_devices)
        strv_add(scratch, &each, or_else(device->number, "unknown"));
    return joined(each);
}

TEST(without_gres_everything_is_open)
{
    expect(open_beside("", ""), "char-* block-*");
    expect(open_beside("/dev/missing", ""), "char-* block-*");
    expect(numbers(), "unknown");
}

TEST(a_major_with_gres_is_opened_node_by_node)
{
    expect(open_beside("/dev/fpga0 /dev/dri/card1 /dev/dri/renderD128", ""),
           "char-1 char-195 char-240 char-508 char-509 block-* /dev/char/10:229 /dev/char/226:0");
    expect(numbers(), "/dev/char/10:60 /dev/char/226:1 /dev/char/226:128");
}

TEST(profiling_is_left_to_the_modes_of_its_files)
{
    capabilities = "fabric-imex-mgmt 4323\nprofiler-device 4324\nprofiler-context 4325\n"
                   "trace-device 4326\n";
    const char *open = open_beside("/dev/nvidia0", "");

    capabilities = NULL;
    assert_non_null(strstr(open, " /dev/char/509:4324 /dev/char/509:4325 /dev/char/509:4326"));
    assert_true(!strstr(open, "509:4323") && !strstr(open, "509:1 ") && !strstr(open, "char-509"));
}

TEST(imex_channels_are_open_until_they_are_gres)
{
    assert_non_null(strstr(open_beside("/dev/nvidia0", ""), "char-508"));
    assert_null(strstr(open_beside("/dev/nvidia-caps-imex-channels/channel7", ""), "508"));
    expect(numbers(), "/dev/char/508:7");
}

TEST(block_devices_are_apart_from_character_devices)
{
    expect(open_beside("/dev/sdb", ""), "char-* block-195 /dev/block/8:0");
    expect(numbers(), "/dev/block/8:16");
}

TEST(nvidia_keeps_its_control_nodes_open_and_every_capability_shut)
{
    expect(open_beside("/dev/nvidia0 /dev/nvidia1", ""),
           "char-1 char-10 char-226 char-240 char-508 block-* /dev/char/195:255 /dev/char/195:254");
    assert_non_null(strstr(open_beside("/dev/nvidia0", "511 nvidia-uvm\n"), " char-511 "));
    assert_true(strv_has(&node.open_devices, "/dev/char/195:1"));
}

TEST(lazy_nvidia_nodes_have_their_numbers_before_they_exist)
{
    open_beside("/dev/nvidia7 /dev/nvidia-caps/nvidia-cap21 /dev/nvidia248 /dev/nvidia-uvm", "");
    expect(numbers(), "/dev/char/195:7 /dev/char/509:21 unknown unknown");
}

TEST(a_new_major_changes_the_stamp)
{
    open_beside("/dev/nvidia0", "");
    uint32_t before = node_device_stamp(&node);
    open_beside("/dev/nvidia0", "511 nvidia-uvm\n");
    assert_int_not_equal(node_device_stamp(&node), before);
}

TEST(files_are_listed_once)
{
    struct inventory inventory = inventory_of("Name=gpu MultipleFiles=/p,/c10\n"
                                              "Name=gpu MultipleFiles=/p,/c9\nName=shard Count=2",
                                              "pu:1");

    inventory.unowned = split(scratch, "/card /p", " ");
    expect(joined(inventory_files(scratch, &inventory)), "/c9 /c10 /card /p");
}

TEST(a_gres_file_that_is_a_link_guards_its_target)
{
    struct strv guarded = split(scratch, absolute("link"), " ");

    assert_int_equal(symlink("/dev/zero", "link"), 0);
    struct device_survey survey = devices_survey(scratch, &guarded);
    devices_compute(scratch, &survey, &guarded, &node);
    expect(numbers(), "/dev/char/1:5");
    assert_true(strv_has(&node.open_devices, "/dev/char/1:3"));
    assert_false(strv_has(&node.open_devices, "/dev/char/1:5"));
    assert_false(strv_has(&node.open_devices, "char-1"));
}

static const char *used_through(const char *files)
{
    struct inventory inventory = inventory_of("Name=gpu MultipleFiles=/p,/dev/nvidia-caps/1\n"
                                              "Name=gpu MultipleFiles=/dev/nvidia-caps/2,/p\n"
                                              "Name=gpu MultipleFiles=/whole,/card",
                                              "pu:1");
    struct strv open = split(scratch, files, " ");
    struct idset used = {0};

    EACH (gres, inventory.gres.at, inventory.gres.n)
        if (gres_is_used_through(gres, &open))
            idset_add(&used, gres->index);
    return ids_text(used);
}

TEST(a_slice_is_used_through_its_capabilities_in_any_order)
{
    static const struct example examples[] = {
        {"/p", ""},
        {"/p /dev/nvidia-caps/1", "0"},
        {"/p /dev/nvidia-caps/2", "1"},
        {"/card", "2"},
    };
    expect_each(used_through, examples);
}
