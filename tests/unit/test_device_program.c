/* The BPF programs, run by a small interpreter. The scenarios put them before the kernel. */
#include "tests/unit/support.h"

#include "launcher/fence/device_program.h"

static bool allows(const struct device_program *program, struct bpf_cgroup_dev_ctx device,
                   uint32_t uid)
{
    uint32_t registers[MAX_BPF_REG] = {0};

    for (size_t at = 0; at < program->n; at++) {
        struct bpf_insn step = program->at[at];
        uint32_t *target = &registers[step.dst_reg];
        if (step.code == (BPF_LDX | BPF_MEM | BPF_W))
            memcpy(target, (const char *)&device + step.off, sizeof(*target));
        else if (step.code == (BPF_ALU | BPF_AND))
            *target &= (uint32_t)step.imm;
        else if (step.code == (BPF_ALU64 | BPF_MOV))
            *target = (uint32_t)step.imm;
        else if (step.code == (BPF_JMP32 | BPF_JNE))
            at += *target != (uint32_t)step.imm ? (size_t)step.off : 0;
        else if (step.code == (BPF_JMP | BPF_CALL))
            registers[BPF_REG_0] = uid;
        else if (step.code == (BPF_JMP | BPF_EXIT))
            return registers[BPF_REG_0];
        else
            break;
    }
    assert_null("the program has an unknown instruction, or runs past its end");
    return false;
}

/* Those of a few devices that the program lets the user open. */
static const char *open_under(const struct device_program *program, uint32_t uid)
{
    static const struct bpf_cgroup_dev_ctx devices[] = {
        {BPF_DEVCG_DEV_CHAR, 1, 3},  {BPF_DEVCG_DEV_CHAR, 195, 0},  {BPF_DEVCG_DEV_CHAR, 195, 1},
        {BPF_DEVCG_DEV_BLOCK, 8, 0}, {BPF_DEVCG_DEV_BLOCK, 195, 0},
    };
    struct strv open = {0};

    EACH (device, devices, ARRAY_SIZE(devices)) {
        struct bpf_cgroup_dev_ctx asked = *device;
        asked.access_type |= (BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE) << 16;
        if (allows(program, asked, uid))
            strv_add(scratch, &open,
                     format("%c%u:%u", device->access_type == BPF_DEVCG_DEV_CHAR ? 'c' : 'b',
                            device->major, device->minor));
    }
    return strv_join(scratch, &open, " ");
}

static const char *open_with_list(const char *list)
{
    struct device_program program = program_begin(scratch);
    struct strv entries = split(scratch, list, " ");

    EACH_STRING (entry, entries)
        program_add_rule(&program, *entry, true);
    program_end(&program, false);
    return open_under(&program, 0);
}

TEST(a_list_allows_what_it_names_and_no_more)
{
    static const struct example examples[] = {
        {"", ""},
        {"char-*", "c1:3 c195:0 c195:1"},
        {"block-*", "b8:0 b195:0"},
        {"char-195", "c195:0 c195:1"},
        {"/dev/char/195:0", "c195:0"},
        {"/dev/block/195:0", "b195:0"},
        {"char-1 block-8 /dev/char/195:1", "c1:3 c195:1 b8:0"},
        {"char-mem /dev/null /dev/char/195: /dev/char/195:0x", ""},
    };

    expect_each(open_with_list, examples);
}

TEST(a_denial_spares_root)
{
    struct device_program program = program_begin(scratch);

    program_allow_root(&program);
    program_add_rule(&program, "/dev/char/195:0", false);
    program_end(&program, true);
    expect(open_under(&program, 1001), "c1:3 c195:1 b8:0 b195:0");
    expect(open_under(&program, 0), "c1:3 c195:0 c195:1 b8:0 b195:0");
}
