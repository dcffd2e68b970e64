#include "launcher/util/sandbox.h"

#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "launcher/util/child.h"
#include "launcher/util/process.h"

struct parsed {
    const char *problem; /* NULL on success */
};

static const struct field parsed_fields[] = {FIELD("Problem", struct parsed, problem)};
static const struct row_type parsed_row = RECORD_TYPE("Parsed", 1, struct parsed, parsed_fields);

/* Other calls fail and do not kill, because libraries try some that they can do without. */
static int load_filter(void)
{
    static const int allowed[] = {
        SCMP_SYS(brk),         SCMP_SYS(mmap),      SCMP_SYS(mmap2),
        SCMP_SYS(mremap),      SCMP_SYS(munmap),    SCMP_SYS(exit),
        SCMP_SYS(exit_group),  SCMP_SYS(getrandom), /* Expat seeds its hashes with arc4random(),
                                                       which aborts without */
        SCMP_SYS(sigaltstack),                      /* AddressSanitizer calls this before an exit */
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

    if (!filter)
        return -ENOMEM;
    int r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(write), 1,
                             SCMP_A0(SCMP_CMP_EQ, STDOUT_FILENO, 0));
    /* libseccomp skips the calls that this architecture lacks. */
    EACH (call, allowed, ARRAY_SIZE(allowed))
        if (r >= 0)
            r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, *call, 0);
    if (r >= 0)
        r = seccomp_load(filter);
    seccomp_release(filter);
    return r;
}

static int confine(void)
{
    /* A crash must neither run a handler of the parent's nor let users fill the disk with cores. */
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    (void)close(STDIN_FILENO);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        close_descriptors(STDERR_FILENO, ~0U) < 0)
        return negative_errno();
    return load_filter();
}

static const char *answer(struct pool *pool, sandbox_parser *parse, const void *input)
{
    struct text rows = {.pool = pool}, body = {.pool = pool};
    struct error error = {""};

    int r = confine();
    r = r < 0 ? fail_result(&error, r, "cannot confine a parser with seccomp")
              : parse(pool, input, &rows, &error);
    row_write(&body, &parsed_row, &(struct parsed){r < 0 ? error.text : NULL});
    if (r >= 0)
        text_add(&body, "%s", text_get(&rows));
    return record_seal(&body);
}

/* Not with stdio, which needs more system calls than the filter allows. */
static bool print(const char *text)
{
    size_t length = strlen(text);

    return write(STDOUT_FILENO, text, length) == (ssize_t)length;
}

int sandbox_parse(struct pool *pool, const char *name, sandbox_parser *parse, const void *input,
                  int64_t deadline, struct record *ret, struct error *error)
{
    AUTO_FD int output = memfd_create("output", MFD_CLOEXEC);
    pid_t pid = output < 0 ? -1 : fork();
    struct parsed parsed;
    const char *text;

    if (pid < 0)
        return fail_errno(error, "cannot start %s", name);
    if (pid == 0)
        _exit(dup2(output, STDOUT_FILENO) < 0 || !print(answer(pool, parse, input)));
    (void)setpgid(pid, pid);

    int r = child_await(pid, name, deadline, error);
    if (r > 0)
        return fail(error, EIO, "%s exited with status %d", name, r);
    if (r >= 0)
        r = child_output(pool, output, name, &text, error);
    if (r >= 0)
        r = record_parse(pool, name, text, ret, error);
    if (r >= 0)
        r = record_get(ret, &parsed_row, &parsed, error);
    return r >= 0 && parsed.problem ? fail(error, EINVAL, "%s", parsed.problem) : r;
}
