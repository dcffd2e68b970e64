/*
 * gres-slurm-hook: `gres hook slurm` with a short cut for the usual prolog, most of whose time
 * would go to loading libraries. It links libc alone, and hands all else to gres.
 */
#include <stdio.h>
#include <stdlib.h>

#include "launcher/jobs/end.h"
#include "launcher/jobs/start.h"
#include "launcher/scheduler/slurm_hook.h"
#include "launcher/util/fatal_pool.h"

static bool record_plain_start(struct pool *pool, char *const *argv)
{
    struct job_event job = {0};
    const char *misuse;
    struct view view;

    job.phase = slurm_hook_phase(argv, &misuse);
    if (job.phase != HOOK_START)
        return false;
    hook_limit_time();
    view_load(pool, &view);

    struct scheduler_context context = view_scheduler_context(&view, 0);
    return !view_is_stale(&view) && !view_misses_slurmd(&view) &&
           view.node.source == SOURCE_SLURM &&
           slurm_hook_read(&context, argv, &job, &view.error) >= 0 && job.phase == HOOK_START &&
           job_start_reported_plainly(&view, &job) >= 0;
}

int main(int argc, char **argv)
{
    FATAL_POOL(pool);

    if (argc < 2) {
        (void)fputs("Usage: gres-slurm-hook PATH_OF_GRES [prolog | epilog]\n", stderr);
        return 2;
    }
    if (geteuid() == 0 && record_plain_start(&pool, argv + 1))
        return EXIT_SUCCESS;
    execl(argv[1], "gres", "hook", "slurm", argv[2], NULL);
    perror(argv[1]);
    return EXIT_FAILURE;
}
