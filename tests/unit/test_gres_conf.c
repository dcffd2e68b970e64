/* gres.conf by itself, as a node without a scheduler reads it. */
#include "tests/unit/support.h"

#include "launcher/inventory/inventory.h"

static struct inventory inventory;

static const char *read_conf(const char *text)
{
    struct inventory_query query = {
        .directory = "etc", .node = "n01", .topology = "pack:2 core:4 pu:2"};

    put_file("etc/gres.conf", text);
    if (inventory_build(scratch, &query, &inventory, &problem) < 0)
        return NULL;
    return gres_text(inventory.gres.at, inventory.gres.n);
}

static const char *repeat(const char *before, const char *after, int count)
{
    struct text text = {.pool = scratch};

    for (int i = 0; i < count; i++)
        text_add(&text, "%s%d%s\n", before, i, after);
    return text_get(&text);
}

TEST(files_and_types)
{
    static const struct example examples[] = {
        {"# nothing\n", ""},
        {"Name=gpu File=/d[2,0]", "gpu0=/d2 gpu1=/d0"},
        {"Name=gpu Files=/a,/b Count=2", "gpu0=/a gpu1=/b"},
        {"Name=gpu Files=/a File=/b", "gpu0=/b"},
        {"Name=gpu Type=x File=/a\nName=gpu Type=y File=/b", "gpu0:x=/a gpu1:y=/b"},
        {"Name=gpu MultipleFiles=/p,/c[1-2]\nName=gpu MultipleFiles=/p,/c[3-4] Count=1",
         "gpu0=/p,/c1,/c2 gpu1=/p,/c3,/c4"},
        {"Name=fpga File=/f\nName=fpga File=/f", "fpga0=/f fpga1=/f"},
        {"Name=disk Count=1\nName=nic File=/n\nName=gpu File=/g", "gpu0=/g nic0=/n disk"},
        {"Name=gpu Count=2", ""},
    };
    expect_each(read_conf, examples);
}

TEST(counts)
{
    static const struct example examples[] = {
        {"Name=seat", "seat"},
        {"Name=seat Count=0", ""},
        {"Name=disk Count=3k Flags=CountOnly", "disk*3072"},
        {"Name=disk Count=2MiB", "disk*2097152"},
        {"Name=disk Count=2GB", "disk*2000000000"},
        {"Name=disk Count=1P", "disk*1125899906842624"},
        {"Name=disk Count=5 Cores=0-3", "disk*5"},
        {"Name=s Type=b Count=2\nName=s Type=a\nName=s Type=b Count=3", "s:a s:b*5"},
        {"Name=disk Count=4X", FAILS "gres.conf:1: Count=: '4X' is not a count"},
        {"Name=disk Count=99999P", FAILS "is not a count"},
        {"Name=disk Count=-1", FAILS "is not a count"},
    };
    expect_each(read_conf, examples);
}

TEST(cores)
{
    static const struct example examples[] = {
        {"Name=gpu File=/a Cores=0-1,5", "gpu0=/a@0-1,5"},
        {"Name=gpu File=/a CPUs=[2-3]", "gpu0=/a@2-3"},
        {"Name=gpu File=/a Cores=1 CPUs=2", "gpu0=/a@1"},
        {"Name=gpu File=/a Cores=\"0, 2,\"", "gpu0=/a@0,2"},
        {"Name=gpu File=/a Cores=3-1", FAILS "gres.conf:1: Cores=3-1 is not a list"},
        {"Name=gpu File=/a Cores=0..3", FAILS "Cores=0..3 is not a list"},
        {"Name=gpu File=/a Cores=0-6:2", FAILS "Cores=0-6:2 is not a list"},
        {"Name=gpu File=/a Cores=0-4096", FAILS "numbers below 4096"},
    };
    expect_each(read_conf, examples);

    expect(read_conf("Name=gpu File=/a Cores=6-9"), "gpu0=/a@6-9");
    expect(ids_text(inventory.gres.at[0].cpus), "12-15");
}

TEST(node_names)
{
    static const struct example examples[] = {
        {"NodeName=n[01-04] Name=gpu File=/a", "gpu0=/a"},
        {"NodeName=n[1-4] Name=gpu File=/a", ""},
        {"NodeName=N01 Name=gpu File=/a", ""},
        {"NodeName=n01 Name=gpu File=/a\nName=gpu File=/b", "gpu0=/b gpu1=/a"},
        {"NodeName=n01 File=/a", ""},
        {"NodeName=n02 Name=gpu File=/a[ Count=x Cores=0\xe2\x80\x93"
         "3",
         ""},
        {"NodeName=n02 Name=gpu Colour=red", FAILS "Colour= is not a key"},
        {"NodeName=n[01 Name=gpu File=/a", FAILS "gres.conf:1: 'n[01' has a bad bracket"},
    };
    expect_each(read_conf, examples);
}

TEST(shards_and_mps)
{
    static const struct example examples[] = {
        {"Name=shard Count=8\nName=gpu Type=t File=/d[0-2]",
         "gpu0:t=/d0 gpu1:t=/d1 gpu2:t=/d2 shard0:t*2=/d0 shard1:t*3=/d1 shard2:t*3=/d2"},
        {"Name=gpu File=/d[0-1] Cores=1\nName=mps File=/d1 Count=100 Cores=2",
         "gpu0=/d0@1 gpu1=/d1@1 mps1*100=/d1@1"},
        {"Name=gpu File=/d0\nName=mps File=/d0 Count=9 Cores=2", "gpu0=/d0 mps0*9=/d0@2"},
        {"Name=gpu File=/d[0-1]\nName=shard File=/d[1,0] Count=9",
         "gpu0=/d0 gpu1=/d1 shard0*4=/d0 shard1*4=/d1"},
        {"Name=gpu MultipleFiles=/p,/c\nName=shard Count=2", "gpu0=/p,/c shard0*2=/p,/c"},
        {"Name=shard Count=2", FAILS "gres.conf:1: there is shard but no GPU"},
    };
    expect_each(read_conf, examples);
}

TEST(ways_of_writing_one_line)
{
    static const char *const forms[] = {
        "NAME=GPU tYpE=t FILE=/a cores=1",
        "  Name = gpu\tType= t File =/a Cores=1  # a comment",
        "Name=\"gpu\" Type=\"t\" File=\"/a\" Cores=\"1\"",
        "Name=gpu \\\n Type=t Fi\\\nle=/a \\ # why\n Cores=1\n",
        "\xef\xbb\xbfName=gpu Type=t \\\r\n File=/a Cores=1\r\n\r\n",
        "Name=gpu Type=old Type=t File=/a Cores=1 AutoDetect=nvml",
    };
    EACH (form, forms, ARRAY_SIZE(forms))
        expect(read_conf(*form), "gpu0:t=/a@1");
    expect(read_conf("Name=gpu Type=\"a b\\#\" File=/a"), "gpu0:a b#=/a");
}

TEST(errors_name_file_line_and_cause)
{
    static const struct example examples[] = {
        {"\n\nName=gpu File=/a MultipleFiles=/a,/b", FAILS "etc/gres.conf:3: File= and Multiple"},
        {"Name=gpu \\\n File=/a\nName=gpu MultipleFiles=/b", FAILS ":3: MultipleFiles= names only"},
        {"Name=gpu File=/d[0-3] Count=2", FAILS ":1: Count=2 differs from the 4 GRES"},
        {"Name=gpu File=/a\nName=gpu File=/a", FAILS ":2: /a is already a gpu on line 1"},
        {"Name=nic File=/a,/a", FAILS ":1: /a is already a nic"},
        {"Name=gpu File=/a\nName=gpu", FAILS ":2: only one of this line and line 1 has File="},
        {"Name=s Type=a\nName=s", FAILS ":2: only one of this line and line 1 has Type="},
        {"Name=s\nName=s", FAILS ":2: s is already counted on line 1"},
        {"GresTypes=gpu", FAILS ":1: GresTypes= is not a key of gres.conf"},
        {"File=/a Name=gpu", FAILS ":1: the line starts with File="},
        {"AutoDetect=off Name=gpu File=/a", FAILS ":1: the line starts with AutoDetect="},
        {"Name=gpu File=/a NodeName=n01", FAILS ":1: NodeName= is not first"},
        {"// gpus", FAILS "gres.conf:1: expected Key=Value"},
        {"gpus", FAILS ":1: expected Key=Value, found 'gpus'"},
        {"Name=gpu File=/a /b", FAILS ":1: expected Key=Value, found '/b'"},
        {"Name=gpu File=/d[0-", FAILS ":1: '/d[0-' has a bad bracket"},
        {"Name=gpu\xc2\xa0"
         "File=/a",
         FAILS ":1: the line has a no-break space"},
        {"Name=\"gpu File=/a\"", FAILS ":1: the value of Name= holds another key"},
        {"NodeName= Name=gpu File=/a", FAILS ":1: the value of NodeName= holds another key"},
        {"AutoDetect=no", FAILS ":1: AutoDetect=no is unknown"},
        {"NodeName=n01 AutoDetect=off\nNodeName=n01 AutoDetect=nvml", FAILS ":2: AutoDetect=nvml"},
    };
    expect_each(read_conf, examples);
}

static const char *env_of_last(const char *text)
{
    return read_conf(text) ? format("%x", inventory.gres.at[inventory.gres.n - 1].env) : NULL;
}

TEST(flags)
{
    static const struct example examples[] = {
        {"Name=gpu File=/a", "f"},
        {"Name=gpu File=/a Flags=NVIDIA_GPU_ENV,opencl_env,unheard_of", "9"},
        {"Name=gpu File=/a Flags=no_gpu_env\nName=gpu File=/b", "0"},
        {"Name=gpu File=/a Flags=amd_gpu_env\nName=gpu File=/b", "2"},
        {"Name=gpu File=/a Flags=intel_gpu_env\nName=shard Count=2", "4"},
        {"Name=gpu File=/a Flags=no_gpu_env,amd_gpu_env", FAILS ":1: Flags= has no_gpu_env"},
        {"Name=gpu File=/a\nName=gpu File=/b Flags=amd_gpu_env", FAILS ":2: Flags= differs"},
    };
    expect_each(env_of_last, examples);
}

static const char *links_of(const char *links)
{
    return read_conf(format("Name=gpu File=/a %s", links))
               ? or_else(inventory.gres.at[0].links, "dropped")
               : NULL;
}

TEST(links)
{
    static const struct example examples[] = {
        {"Links=2,-1,0", "2,-1,0"}, {"Link=-1,,4", "-1,4"},    {"Links=0,0", "dropped"},
        {"Links=-1,-1", "dropped"}, {"Links=-1,x", "dropped"},
    };
    expect_each(links_of, examples);
}

TEST(include_is_relative_to_the_first_file)
{
    put_file("etc/more/first.conf", "Name=gpu File=/b\ninclude second.conf\n");
    put_file("etc/second.conf", "Name=gpu File=/c");
    expect(read_conf("Name=gpu File=/a\nINCLUDE more/first.conf # why\nName=gpu File=/d"),
           "gpu0=/a gpu1=/b gpu2=/c gpu3=/d");
    expect(joined(inventory.inputs), "etc/gres.conf etc/more/first.conf etc/second.conf");
    expect(read_conf(format("Include %s", absolute("etc/second.conf"))), "gpu0=/c");

    put_file("etc/second.conf", "\nName=gpu Oops=1");
    expect(read_conf("Include second.conf"), FAILS "etc/second.conf:2: Oops=");
    expect(read_conf("\nInclude gone.conf"), FAILS "gres.conf:2: cannot read etc/gone.conf");
}

TEST(include_is_limited)
{
    expect(read_conf("Include gres.conf"), FAILS "deeper than the limit of 16");
    for (int depth = 1; depth < 16; depth++)
        put_file(format("etc/%d", depth), format("Include %d", depth + 1));
    put_file("etc/16", "Name=deep");
    expect(read_conf("Include 1"), "deep");

    put_file("etc/empty", "");
    expect(read_conf(repeat("Include empty #", "", 1100)), FAILS "limit of 1024 files");
    put_file("etc/large", format("#%0*d", 5 << 20, 0));
    expect(read_conf(repeat("Include large #", "", 3)), FAILS "8 MiB in all");
}

TEST(size_and_expansion_are_limited)
{
    expect(read_conf(format("#%0*d", 8 << 20, 0)), FAILS "8 MiB");
    expect(read_conf("Name=gpu File=/d[0-99999999]"), FAILS "limit of 1024 names");
    expect(read_conf("Name=f File=/a[1-1000]\nName=f File=/b[1-25]"), FAILS "limit of 1024 f");
    expect(read_conf(repeat("Name=f", " File=/d[1-1000]", 17)), FAILS "limit of 16384 files");
    expect(read_conf(repeat("Name=s Type=t", "", 4097)), FAILS "limit of 4096 lines");
    expect(read_conf(repeat("Name=s", "", 65)), FAILS "limit of 64 GRES names");
}
