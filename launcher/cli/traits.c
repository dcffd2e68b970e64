#include "launcher/cli/traits.h"

#include <signal.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ASK_PERSONALITY 0xffffffff

struct traits traits_of_self(void)
{
    struct traits traits = {
        .personality = (unsigned)max_of(personality(ASK_PERSONALITY), 0),
        .timer_slack = prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0),
        .no_huge_pages = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1,
    };
    struct sigaction action;
    sigset_t blocked;

    (void)sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            idset_add(&traits.ignored_signals, number);
        if (sigismember(&blocked, number) > 0)
            idset_add(&traits.blocked_signals, number);
    }
    (void)syscall(SYS_get_mempolicy, &traits.memory_policy, traits.memory_nodes.words,
                  (unsigned long)IDSET_SIZE, NULL, 0UL);
    return traits;
}

void traits_adopt(const struct traits *traits)
{
    sigset_t blocked;

    (void)personality(traits->personality);
    if (traits->timer_slack > 0)
        (void)prctl(PR_SET_TIMERSLACK, traits->timer_slack, 0, 0, 0);
    if (traits->no_huge_pages)
        (void)prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (traits->memory_policy)
        (void)syscall(SYS_set_mempolicy, traits->memory_policy, traits->memory_nodes.words,
                      (unsigned long)IDSET_SIZE);

    sigemptyset(&blocked);
    EACH_ID (number, &traits->ignored_signals)
        (void)signal(number, SIG_IGN);
    EACH_ID (number, &traits->blocked_signals)
        (void)sigaddset(&blocked, number);
    (void)sigprocmask(SIG_SETMASK, &blocked, NULL);
}
