#include "launcher/check/pam_trial.h"

#include <dlfcn.h>
#include <glob.h>
#include <security/pam_appl.h>
#include <stdlib.h>

#include "launcher/inventory/slurmd_process.h"
#include "launcher/util/fatal_pool.h"

/* libpam is loaded only here, as linking it would slow every gres run. */
#define FROM(library, function) ((__typeof__(function) *)dlsym((library), #function))

struct attempt {
    struct pool *pool;
    const char *service, *user, *from;
};

static bool can_be_tried(const struct pam_step *step)
{
    static const char *const modules[] = {"pam_access.so",    "pam_listfile.so",
                                          "pam_deny.so",      "pam_succeed_if.so",
                                          "pam_localuser.so", "pam_usertype.so"};

    EACH (module, modules, ARRAY_SIZE(modules))
        if (pam_line_calls(&step->line, *module))
            return true;
    return false;
}

/* Every other module counts as content, so that the jumps still fit. */
static void add_rule(struct text *rules, const struct pam_step *step, const char *control)
{
    text_add(rules, strchr(control, '=') ? "account [%s] " : "account %s ", control);
    text_add(rules, "%s", can_be_tried(step) ? step->line.module : "pam_permit.so");
    EACH_STRING (argument, step->line.arguments)
        text_add(rules, " [%s]", *argument);
    text_add(rules, "\n");
}

static int no_conversation(int count, const struct pam_message **messages,
                           struct pam_response **responses, void *data)
{
    (void)count, (void)messages, (void)responses, (void)data;
    return PAM_CONV_ERR;
}

static bool refuses(const struct attempt *attempt, const char *rules)
{
    void *library = dlopen("libpam.so.0", RTLD_NOW);
    char directory[] = "/tmp/gres-pam.XXXXXX";
    const struct pam_conv silence = {no_conversation, NULL};
    int code = PAM_SUCCESS;
    pam_handle_t *pam;
    struct error unknown;

    if (!library || !mkdtemp(directory))
        return false;
    /* The file of every service that has none, whose name a caller cannot choose. */
    const char *path = pool_printf(attempt->pool, "%s/other", directory);
    if (!strchr(attempt->service, '/') && file_write(path, rules, 0600, &unknown) >= 0 &&
        FROM(library, pam_start_confdir)(attempt->service, attempt->user, &silence, directory,
                                         &pam) == PAM_SUCCESS) {
        (void)FROM(library, pam_set_item)(pam, PAM_RHOST, attempt->from);
        (void)FROM(library, pam_set_item)(pam, PAM_TTY, *attempt->from ? "ssh" : "tty1");
        code = FROM(library, pam_acct_mgmt)(pam, PAM_SILENT);
        (void)FROM(library, pam_end)(pam, code);
    }
    (void)unlink(path);
    (void)rmdir(directory);
    return code != PAM_SUCCESS;
}

/* Whether a line of an access.conf treats more than root by the host that they come from. */
static bool names_hosts(struct pool *pool, const char *path)
{
    static const char *const local[] = {"ALL", "LOCAL", "cron", "crond", NULL};
    struct strv lines = split(pool, file_value(pool, "%s", path), "\n");

    EACH_STRING (line, lines) {
        struct strv words = split(pool, *line, ": \t\r");
        if (words.n < 3 || (words.n == 3 && streq(words.at[1], "root")))
            continue;
        const char *origin = words.at[words.n - 1];
        bool is_host = word_index(local, origin) < 0 && !after_prefix(origin, "tty");
        if (is_host && (streq(words.at[0], "+") || streq(words.at[0], "-")))
            return true;
    }
    return false;
}

static bool depends_on_host(struct pool *pool, const struct pam_step *step)
{
    const char *pattern = "/etc/security/access{.conf,.d/*.conf}";
    CLEANUP(globfree) glob_t files = {0};
    bool depends = false;

    EACH_STRING (argument, step->line.arguments) {
        pattern = or_else(after_prefix(*argument, "accessfile="), pattern);
        depends |= strstr(*argument, "rhost") != NULL;
    }
    if (pam_line_calls(&step->line, "pam_access.so"))
        (void)glob(pattern, GLOB_BRACE, NULL, &files);
    EACH (path, files.gl_pathv, files.gl_pathc)
        depends |= names_hosts(pool, *path);
    return depends;
}

/* Those that the distribution and gres setup write refuse nobody by themselves. */
static bool is_suspect(const struct pam_stack *stack, const struct pam_step *step)
{
    return can_be_tried(step) && !strcasestr(step->line.control, "default=ignore") &&
           !strcaseeq(step->line.control, "sufficient") &&
           !strcaseeq(step->line.control, "optional") && !pam_step_is_fallback(stack, step);
}

struct pam_refusal pam_try_account(struct pool *pool, const struct pam_directories *in,
                                   const char *service, const char *user, const char *from)
{
    struct attempt attempt = {pool, service, user, or_else(from, short_hostname(pool))};
    struct pam_refusal refusal = {.certain = true};
    struct text whole = {.pool = pool};
    struct pam_stack stack;
    struct error unread;

    if (pam_stack_of_service(pool, in, service, "account", &stack, &unread) < 0)
        return refusal;
    EACH (step, stack.at, stack.n) {
        struct text alone = {.pool = pool};
        add_rule(&whole, step, step->line.control);
        add_rule(&alone, step, "required");
        refusal.certain &= !step->in_substack && (from || !depends_on_host(pool, step));
        if (!refusal.step && is_suspect(&stack, step) && refuses(&attempt, text_get(&alone)))
            refusal.step = step;
    }
    if (refusal.step && !refuses(&attempt, text_get(&whole)))
        refusal.step = NULL;
    return refusal;
}
