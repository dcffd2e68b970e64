/*
 * gres-slurm-hook: `gres hook slurm` with a short cut for the usual prolog, most of whose time
 * would go to loading libraries. It links libc alone, and hands all else to gres.
 */
#include <stdio.h>
#include <stdlib.h>

#include "launcher/broker/hook_input.h"
#include "launcher/util/memory.h"

static bool record_plain_start(struct pool *pool)
{
    struct hooked_job job;
    struct broker broker;
    struct idset gpus;

    hook_limit_time();
    broker_load(pool, &broker);
    return !broker_is_stale(&broker) && broker.node.source == SOURCE_SLURM &&
           !slurm_hook_is_for_another_node(&broker) &&
           slurm_hook_read_job(&broker, &job, &gpus) >= 0 &&
           slurm_job_starts_plainly(&broker, &job, &gpus) >= 0;
}

int main(int argc, char **argv)
{
    FATAL_POOL(pool);

    if (argc < 2) {
        (void)fputs("Usage: gres-slurm-hook PATH_OF_GRES [prolog | epilog]\n", stderr);
        return 2;
    }
    if (geteuid() == 0 && slurm_hook_phase(argv[2]) == SLURM_PROLOG && record_plain_start(&pool))
        return EXIT_SUCCESS;
    execl(argv[1], "gres", "hook", "slurm", argv[2], NULL);
    perror(argv[1]);
    return EXIT_FAILURE;
}
