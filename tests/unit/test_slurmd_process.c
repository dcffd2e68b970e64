/* What a slurmd's command line says, and which of several is this node's. */
#include "tests/unit/support.h"

#include "launcher/inventory/slurmd_query.h"

/* The words of the command, and after a '|' those of its environment, are parted by commas. */
static const char *parse(const char *text)
{
    struct strv parts = split(scratch, text, "|"), arguments = split(scratch, parts.at[0], ",");
    struct strv environment = split(scratch, parts.n > 1 ? parts.at[1] : NULL, ",");
    struct slurmd slurmd;

    if (!slurmd_parse_command(scratch, &arguments, &environment, &slurmd))
        return "no daemon";
    return format("%c %s %s %s", "SZF"[slurmd.kind],
                  streq(slurmd.name, full_hostname(scratch)) ? "HOST" : or_else(slurmd.name, "-"),
                  or_else(slurmd.conf_path, "-"), or_else(slurmd.node_line, "-"));
}

TEST(command_lines)
{
    static const struct example examples[] = {
        {"slurmd,--systemd", "S - - -"},
        {"slurmd,-DsNq1,-f,/a|SLURM_CONF=/b", "S q1 /a -"},
        {"slurmd,-L,-N,--extra,-Z|HOME=/,SLURM_CONF=/b", "S - /b -"},
        {"slurmd,-Z,--conf,Gres=gpu:2 Feature=big", "Z HOST - Gres=gpu:2 Feature=big"},
        {"slurmd,--new-option,-Z,--conf=CPUs=2,-N,d1", "Z d1 - CPUs=2"},
        {"slurmd,-Fbig", "F - - -"},
        {"slurmd,--conf-s,head|SLURM_CONF=/stale", "S - " CONFIGLESS_SLURM_CONF " -"},
        {"slurmd|SLURMD_RECONF_CONF_CACHE=/spool/conf-cache", "S - " CONFIGLESS_SLURM_CONF " -"},
        {"slurmd,-G,-N,q1", "no daemon"},
        {"slurmd,--version", "no daemon"},
        {"slurmd,slurm_script_launcher,/etc/prolog", "no daemon"},
    };
    expect_each(parse, examples);
}

#define SLURMD(pid, node) ((struct slurmd){.process = {pid, pid}, .name = (node)})

TEST(this_nodes_slurmd_among_several)
{
    struct slurmd none = {0}, both[] = {SLURMD(1, "other"), SLURMD(2, NULL)};

    assert_int_equal(slurmd_choose(both, 2, &none, "other", "host").process.pid, 1);
    struct slurmd last = slurmd_choose(both, 2, &none, NULL, "host");
    assert_int_equal(last.process.pid, 2);

    /* While it restarts, the other node's does not take its place; a new one does. */
    assert_int_equal(slurmd_choose(both, 1, &last, NULL, "host").process.pid, 2);
    assert_int_equal(slurmd_choose(&SLURMD(3, "renamed"), 1, &last, NULL, "host").process.pid, 3);

    /* The name that the controller gave stays with the process. */
    last.name = "future1";
    expect(slurmd_choose(&both[1], 1, &last, NULL, "host").name, "future1");
}

TEST(its_programs_lie_beside_it)
{
    expect(slurmd_search_path(scratch, &(struct slurmd){.program = "/opt/s/sbin/slurmd"}),
           "/opt/s/sbin:/opt/s/bin");
}

static struct toolbox tools_with(const char *program, const char *script)
{
    return (struct toolbox){.path = put_program(program, script),
                            .slurm_conf = absolute("etc/slurm.conf"),
                            .deadline = monotonic_usec() + 60 * USEC_PER_SEC};
}

TEST(its_release)
{
    struct toolbox tools = tools_with("slurmd", "echo slurm-wlm 22.05.8");

    assert_int_equal(slurmd_ask_release(scratch, &tools), 2205);
}

TEST(slurmd_lists_its_gres_away_from_the_running_one)
{
    struct toolbox tools = tools_with(
        "slurmd",
        "{ echo \"$* $SLURM_CONFIG_FETCH\"; cd \"${SLURM_CONF%/*}\"; cat gres.conf cgroup.conf;\n"
        "sed \"s|$PWD|OWN|\" slurm.conf; } >seen; echo 'Gres Name=gpu Count=1 File=/a "
        "Flags=ENV_NVML,UUID'");
    struct slurm_conf slurm = {.node = "d1", .release = 2411, .dynamic_line = "Gres=gpu:1"};
    struct gres_list list;

    put_file("etc/slurm.conf", "real\n");
    put_file("etc/gres.conf", "linked\n");
    put_file("etc/cgroup.conf", "real\n");
    expect_ok(slurmd_ask_gres(scratch, &tools, &slurm, &(struct strv){0}, &list, &problem));
    assert_int_equal(list.at[0].env, ENV_NVIDIA | ENV_BY_UUID);
    expect(file_value(scratch, "seen"),
           format("-G -D -N d1 -Z --conf=Gres=gpu:1 1\nlinked\nCgroupPlugin=disabled\n"
                  "Include %s\nSlurmdSpoolDir=OWN\nSlurmdLogFile=/dev/null",
                  tools.slurm_conf));
    expect(file_value(scratch, "etc/slurm.conf"), "real");
    expect(file_value(scratch, "etc/cgroup.conf"), "real");
}
