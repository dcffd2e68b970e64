#include "launcher/admin/pam_plan.h"

#include "pam_gres/policy/decision.h"

/* sshd comes last: until then, a failure halfway leaves remote logins as they were. */
static const char *const services[] = {"systemd-user", "cron",  "crond", "atd",
                                       "cockpit",      "login", "sshd"};

static const char *vendor_wrapper(struct pool *pool, const struct pam_directories *in,
                                  const char *name)
{
    return pam_wrapper_for(pool, pool_printf(pool, "%s/%s", in->vendor, name));
}

/* The account phase may end early, as the session phase decides afresh. */
static int check_reaches_end(const struct pam_stack *session, struct error *error)
{
    EACH (step, session->at, session->n)
        if (!step->in_substack &&
            (strcaseeq(step->line.control, "sufficient") || strcasestr(step->line.control, "done")))
            return fail_at(error, step->place,
                           "this rule can end the session phase before lines that follow it");
    return 0;
}

/* A service's stacks as they are without the block. */
struct layout {
    const char *path;
    struct pam_stack account, session;
};

static int load_layout(struct pool *pool, const struct pam_directories *in, const char *path,
                       const char *text, struct layout *ret, struct error *error)
{
    struct file file = {.path = path, .data = pam_block_remove(pool, text)};

    *ret = (struct layout){.path = path};
    int r = pam_stack_load(pool, in, &file, "account", &ret->account, error);
    return r < 0 ? r : pam_stack_load(pool, in, &file, "session", &ret->session, error);
}

static int check_layout(const struct layout *layout, bool account, struct error *error)
{
    /* libpam then runs the rules of `other`, which ours would replace, for root too. */
    if (!layout->session.n || (account && !layout->account.n))
        return fail(error, EINVAL, "%s has no %s rules of its own", layout->path,
                    layout->session.n ? "account" : "session");
    return check_reaches_end(&layout->session, error);
}

static int check_no_adoption(const struct layout *layout, struct error *error)
{
    const struct pam_step *step = pam_stack_find(&layout->account, "pam_slurm_adopt.so");

    step = step ? step : pam_stack_find(&layout->session, "pam_slurm_adopt.so");
    return step ? fail_at(error, step->place,
                          "pam_slurm_adopt also moves logins; take this line out, or put "
                          "Mode=audit in the policy to try pam_gres beside it")
                : 0;
}

/* Sets `edit->after`, unless the admin has placed the module. */
static int plan_block(struct pool *pool, const struct pam_wishes *wishes, const char *service,
                      struct edit *edit, const char **ret_by_hand, struct error *error)
{
    bool is_login = service_role(service) == ROLE_LOGIN;
    /* System accounts have cron jobs and managers, and logins should not pay for the test. */
    struct pam_block block = {is_login, is_login ? 0 : wishes->first_ordinary_uid,
                              wishes->exempt_groups};
    const char *text = or_else(edit->before, vendor_wrapper(pool, wishes->in, service));
    struct layout layout;

    int known = load_layout(pool, wishes->in, edit->path, text, &layout, error);
    int r = wishes->audit ? 0 : check_no_adoption(&layout, error);
    if (r < 0)
        return r;

    const struct pam_step *placed = pam_stack_find(&layout.session, PAM_MODULE);
    if (placed && block.groups.n)
        return fail_at(error, placed->place,
                       "this line is not from gres setup, so no exempt group would get past it; "
                       "take it out");
    if (placed)
        return 0;
    if (known >= 0 && check_layout(&layout, is_login, error) >= 0) {
        edit->after = pam_block_put(pool, text, &block);
        return 0;
    }

    const char *lines = pam_block_format(pool, text, &block);
    if (strstr(text, lines))
        return 0;
    *ret_by_hand = lines;
    return fail(error, ENOTSUP,
                "%s. Put the lines below in %s, after pam_systemd and where every login reaches "
                "them, then run gres setup again",
                error->text, edit->path);
}

/* A link and its target are one file, which takes one edit. */
static bool is_planned(const struct edits *edits, const char *path)
{
    struct stat this, other;

    EACH (edit, edits->at, edits->n)
        if (stat(path, &this) == 0 && stat(edit->path, &other) == 0 &&
            this.st_dev == other.st_dev && this.st_ino == other.st_ino)
            return true;
    return false;
}

int plan_pam_service(struct pool *pool, const struct pam_wishes *wishes, const char *service,
                     struct edits *edits, const char **ret_by_hand, struct error *error)
{
    const char *path = pool_printf(pool, "%s/%s", wishes->in->local, service);
    struct edit edit;

    if (!pam_file_find(pool, wishes->in, service) || is_planned(edits, path))
        return 0;
    int r = edit_start(pool, path, &edit, error);
    if (r >= 0)
        r = plan_block(pool, wishes, service, &edit, ret_by_hand, error);
    if (r >= 0)
        edits_add(pool, edits, edit);
    return r;
}

int plan_pam_setup(struct pool *pool, const struct pam_wishes *wishes, struct edits *edits,
                   const char **ret_by_hand, struct error *error)
{
    const struct pam_directories *in = wishes->in;

    *ret_by_hand = NULL;
    if (!pam_file_find(pool, in, "sshd") && !pam_file_find(pool, in, "login")) {
        *ret_by_hand = pam_block_format(
            pool, "", &(struct pam_block){.account = true, .groups = wishes->exempt_groups});
        return fail(error, ENOTSUP,
                    "%s has neither sshd nor login. Put the lines below at the end of the PAM "
                    "rules for logins; see services= in pam_gres(8)",
                    in->local);
    }
    EACH (service, services, ARRAY_SIZE(services)) {
        int r = plan_pam_service(pool, wishes, *service, edits, ret_by_hand, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int plan_pam_undo(struct pool *pool, const struct pam_directories *in, struct edits *edits,
                  struct error *error)
{
    struct strv names = {0};

    int listed = pam_file_names(pool, in->local, &names, error);
    EACH_STRING (name, names) {
        const char *path = pool_printf(pool, "%s/%s", in->local, *name);
        struct edit edit;
        struct file file;

        int r = file_read(pool, path, &file, error);
        if (r == -ENOENT || r == -EINVAL || is_planned(edits, path) ||
            (r >= 0 && !strstr(file.data, "pam_gres")))
            continue;
        r = edit_start(pool, path, &edit, error);
        if (r < 0)
            return r;
        edit.after = pam_disarm(pool, pam_block_remove(pool, or_else(edit.before, "")));
        if (streq(edit.after, vendor_wrapper(pool, in, *name)))
            edit.after = NULL;
        edits_add(pool, edits, edit);
    }
    return listed;
}
