/* BPF programs that filter a cgroup's devices: writing one, and attaching it. */
#pragma once

#include <linux/bpf.h>

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

#define BPF_PINS "/sys/fs/bpf"

struct device_program {
    struct pool *pool;
    struct bpf_insn *at;
    size_t n;
};

struct device_program program_begin(struct pool *pool);
void program_allow_root(struct device_program *program);
/* `entry` is as for DeviceAllow=: /dev/char/195:0, char-195 or char-*, or the same with block. */
void program_add_rule(struct device_program *program, const char *entry, bool allowed);
/* Gives the verdict for every device that no rule has matched. */
void program_end(struct device_program *program, bool allowed);

/* These return -1 with errno on failure. The first three return a descriptor. */
int program_load(const struct device_program *program);
/* The program runs beside the cgroup's other filters, for as long as the link is open or pinned. */
int link_create(int program, int cgroup_directory);
int link_open(const char *pin);
int link_pin(int link, const char *pin);
/* Swaps the program in one step. */
int link_update(int link, int program);
/* At once, whereas a link that has lost its pin goes a moment later. */
int link_detach(int link);
/* The id of the link's program, or 0 if its cgroup is gone. */
int64_t link_program_id(int link);
