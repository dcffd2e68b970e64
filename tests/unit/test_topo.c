/* The two drawings of `gres topo`. */
#include <expat.h>

#include "launcher/show/diagram.h"
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

static const char *drawn(const struct diagram *diagram, int width, bool unicode)
{
    struct screen screen = {.text = {.pool = scratch}, .width = width, .unicode = unicode};

    diagram_draw(&screen, diagram);
    return text_get(&screen.text);
}

TEST(a_small_node)
{
    struct inventory inventory =
        inventory_of("Name=gpu Type=a100 File=/dev/nvidia0 Cores=0-2\n"
                     "Name=gpu Type=t4 File=/dev/nvidia1 Cores=3-4\n"
                     "Name=shard Count=3 File=/dev/nvidia1\nName=tape Count=20",
                     "pack:2 numa:1 core:3 pu:1");
    struct idset shared = ids("5");
    struct all_records records = {0};

    lease_for(&records, &inventory, "ana", "L1", "gpu:a100")->end = 3600;
    lease_for(&records, &inventory, "bob", "L2", "shard:2,tape:5");
    struct diagram diagram = diagram_build(scratch, &inventory, &records, &shared, 0);
    expect(drawn(&diagram, 80, false),
           "n1: 2 sockets, 2 NUMA nodes, 6 cores, 6 CPUs\n"
           "gpu:a100:1(S:0),gpu:t4:1(S:1),shard:3(S:1),tape:20\n\n"
           "+- Socket 0: cores 0-2, CPUs 0-2 -----+\n"
           "| NUMA node               [----0----] |\n"
           "| core                    0   1   2   |\n"
           "| used by                 AAA AAA AAA |\n"
           "| gpu 0 a100         A    =========== |\n"
           "+-------------------------------------+\n"
           "+- Socket 1: cores 3-5, CPUs 3-5 -----+\n"
           "| NUMA node               [----1----] |\n"
           "| core                    3   4   5   |\n"
           "| used by                 BBB ... ::: |\n"
           "| gpu 1 t4           -    =======     |\n"
           "| shard 1 t4         BB.  =======     |\n"
           "+-------------------------------------+\n"
           "+- Bound to no core ------------------+\n"
           "| tape (15/20 free)  B                |\n"
           "+-------------------------------------+\n"
           "= bound cores   . free   : shared   - GPU held in its other form\n"
           "Shared, for logins without a grant: core 5, CPU 5\n"
           "No GRES is bound to core 5, CPU 5\n\n"
           "KEY  USER  GRANT  HOLDS\n"
           "A    ana   L1     gpu 0, cores 0-2, 1h left\n"
           "B    bob   L2     2 shard of gpu 1 (t4), 5 tape, core 3\n");
}

static struct inventory sliced_node(void)
{
    struct text conf = {.pool = scratch};

    for (int slice = 0; slice < 56; slice++)
        text_add(&conf,
                 "Name=gpu Type=1g.10gb "
                 "MultipleFiles=/dev/nvidia%d,/dev/nvidia-caps/nvidia-cap[%d-%d] Cores=%d-%d\n",
                 slice / 7, 3 + 9 * slice, 4 + 9 * slice, slice / 28 * 64, slice / 28 * 64 + 63);
    return inventory_of(text_get(&conf), "pack:2 numa:4 core:16 pu:2");
}

TEST(a_large_node_fits_the_terminal)
{
    struct inventory inventory = sliced_node();
    struct all_records records = {0};

    for (int i = 0; i < 56; i++)
        lease_for(&records, &inventory, i % 2 ? "ana" : "bob", format("L%d", i), "gpu");
    struct diagram diagram = diagram_build(scratch, &inventory, &records, &(struct idset){0}, 0);
    assert_int_equal(diagram.n_lanes, 8);
    expect(diagram.lanes[7].label, "gpu 49-55 1g.10gb");

    for (int width = 56; width < 300; width += 7) {
        struct strv lines = split(scratch, drawn(&diagram, width, true), "\n");
        EACH_STRING (line, lines) {
            assert_in_range(text_width(*line), 1, width);
            if (after_prefix(*line, "│"))
                assert_int_equal(text_width(*line), text_width(lines.at[2]));
        }
    }
}

static void gather(void *text, const char *bytes, int length)
{
    text_add_bytes(text, bytes, (size_t)length);
}

TEST(names_stay_text_in_the_picture)
{
    struct inventory inventory =
        inventory_of("Name=gpu Type=<b>&]]> File=/dev/nvidia0 Cores=0,99", "core:2 pu:1");
    struct text words = {.pool = scratch};
    struct all_records records = {0};

    lease_for(&records, &inventory, "</text><script>\033\xff", "L1", "gpu");
    struct diagram diagram = diagram_build(scratch, &inventory, &records, &(struct idset){0}, 0);
    const char *svg = diagram_svg(scratch, &diagram);

    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &words);
    XML_SetCharacterDataHandler(parser, gather);
    assert_int_equal(XML_Parse(parser, svg, (int)strlen(svg), true), XML_STATUS_OK);
    XML_ParserFree(parser);
    assert_non_null(strstr(text_get(&words), "gpu 0 <b>&]]>"));
    assert_non_null(strstr(text_get(&words), "</text><script>??, lease L1: gpu 0, core 0"));
    assert_null(strchr(drawn(&diagram, 80, true), '\033'));
}

TEST(sockets_of_one_core_share_a_box)
{
    struct inventory inventory = inventory_of("", "pack:48 core:1 pu:2");
    struct diagram diagram =
        diagram_build(scratch, &inventory, &(struct all_records){0}, &(struct idset){0}, 0);
    const char *text = drawn(&diagram, 100, false);

    assert_non_null(strstr(text, "Sockets 0-47: cores 0-47, CPUs 0-95"));
    assert_int_equal(split(scratch, text, "\n").n, 8);
}
