#include "launcher/gresd/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "launcher/records/log.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/grant/protocol.h"

struct worker {
    struct work work;
    int output;
};

static void close_all_but(int a, int b)
{
    int kept[] = {(int)min_of(a, b), (int)max_of(a, b)};
    unsigned next = STDERR_FILENO + 1;

    EACH (fd, kept, ARRAY_SIZE(kept)) {
        if (*fd > (int)next)
            (void)close_descriptors(next, (unsigned)*fd - 1);
        next = (unsigned)max_of(next, *fd + 1);
    }
    (void)close_descriptors(next, ~0U);
}

__attribute__((noreturn)) static void be_worker(const struct worker *worker, pid_t gresd)
{
    struct pool pool = {.exhausted = die_out_of_memory};
    struct view view;
    sigset_t none;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != gresd)
        _exit(EXIT_FAILURE);
    sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(worker->work.seconds);
    /* gresd's bus must die with gresd, or the name would stay taken. */
    close_all_but(worker->output, worker->work.keep_fd);

    const char *text =
        worker->work.open(&pool, &view) < 0 ? NULL : worker->work.run(&view, worker->work.data);
    bool written = dprintf(worker->output, "%s", or_else(text, view.error.text)) >= 0;
    _exit(text && written ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int on_exit_of_worker(sd_event_source *source, const siginfo_t *info, void *data)
{
    struct worker *worker = data;
    bool exited = info->si_code == CLD_EXITED;
    struct stat status = {0};
    FATAL_POOL(pool);

    (void)fstat(worker->output, &status);
    char *output = pool_alloc(&pool, (size_t)status.st_size + 1, 1);
    bool whole = pread(worker->output, output, (size_t)status.st_size, 0) == status.st_size;
    const char *text = output;
    if (!exited || !whole || (info->si_status != EXIT_SUCCESS && !*output)) {
        text = !exited && info->si_status == SIGALRM
                   ? "gresd's worker took too long" RETRY_ADVICE
                   : pool_printf(&pool, "gresd's worker died (%s %d)" RETRY_ADVICE,
                                 exited ? "status" : "signal", info->si_status);
        log_from_gresd("%s", text);
    }

    close_fd(&worker->output);
    sd_event_source_unref(source);
    worker->work.done(worker->work.data, exited && whole && info->si_status == EXIT_SUCCESS, text);
    free(worker);
    return 0;
}

int worker_start(sd_event *event, const struct work *work)
{
    struct worker started = {*work, memfd_create("gresd-result", MFD_CLOEXEC)};
    AUTO_FD int output = started.output;
    sd_event_source *source;
    pid_t gresd = getpid(), pid = output < 0 ? -1 : fork();

    if (pid < 0)
        return negative_errno();
    if (pid == 0)
        be_worker(&started, gresd);

    struct worker *worker = malloc(sizeof(*worker));
    int r = worker ? sd_event_add_child(event, &source, pid, WEXITED, on_exit_of_worker, worker)
                   : -ENOMEM;
    if (r < 0) {
        (void)kill(pid, SIGKILL);
        (void)waitpid(pid, NULL, 0);
        free(worker);
        return r;
    }
    *worker = (struct worker){*work, take_fd(&output)};
    return 0;
}
