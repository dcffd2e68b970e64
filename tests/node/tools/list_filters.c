/*
 * Prints the name of each device filter on a cgroup; "-" for one without a name.
 * Usage: list_filters CGROUP_DIRECTORY
 */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_FILTERS 64

static void print_name(uint32_t id)
{
    static union bpf_attr get, ask;
    struct bpf_prog_info info = {0};

    get.prog_id = id;
    ask.info.bpf_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &get, sizeof(get));
    ask.info.info = (uintptr_t)&info;
    ask.info.info_len = sizeof(info);
    if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &ask, sizeof(ask)) == 0)
        puts(*info.name ? info.name : "-");
    ask.info.info = 0;
}

int main(int argc, char **argv)
{
    static union bpf_attr query;
    static uint32_t ids[MOST_FILTERS];

    if (argc != 2)
        errx(2, "usage: list_filters CGROUP_DIRECTORY");
    query.query.target_fd = (uint32_t)open(argv[1], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    query.query.attach_type = BPF_CGROUP_DEVICE;
    query.query.prog_ids = (uintptr_t)ids;
    query.query.prog_cnt = MOST_FILTERS;
    if (syscall(SYS_bpf, BPF_PROG_QUERY, &query, sizeof(query)) < 0)
        err(1, "%s", argv[1]);
    for (uint32_t i = 0; i < query.query.prog_cnt; i++)
        print_name(ids[i]);
    return 0;
}
