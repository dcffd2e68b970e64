#include "launcher/pamfiles/pam_files.h"

#include <fnmatch.h>

#define INCLUDES_LIMIT 64

const struct pam_directories pam_directories = {"/etc/pam.d", "/usr/lib/pam.d"};

struct walk {
    struct pool *pool;
    const struct pam_directories *in;
    const char *type;
    int includes;
    struct pam_stack stack;
};

const char *pam_file_find(struct pool *pool, const struct pam_directories *in, const char *name)
{
    const char *local = *name == '/' ? name : pool_printf(pool, "%s/%s", in->local, name);
    const char *vendor = *name == '/' ? name : pool_printf(pool, "%s/%s", in->vendor, name);

    if (access(local, F_OK) == 0 || errno != ENOENT)
        return local;
    return access(vendor, F_OK) == 0 || errno != ENOENT ? vendor : NULL;
}

int pam_file_names(struct pool *pool, const char *directory, struct strv *names,
                   struct error *error)
{
    static const char copies[] = "@(*~|*[.-]@(bak|backup|old|orig|save)*|*.@(dpkg-|ucf-|rpm)*)";
    struct strv all = {0};

    int r = directory_list(pool, directory, &all, error);
    EACH_STRING (name, all)
        if (fnmatch(copies, *name, FNM_EXTMATCH) != 0)
            strv_add_new(pool, names, *name);
    return r == -ENOENT ? 0 : r;
}

static void inspect_file(struct pool *pool, const char *path, struct pam_use *use)
{
    struct error error;
    struct file file;

    int r = path ? file_read(pool, path, &file, &error) : -ENOENT;
    /* -EINVAL is a directory, in which libpam finds no rules either. */
    if (r < 0 && r != -ENOENT && r != -EINVAL)
        use->problem = pool_strdup(pool, error.text);
    if (r < 0 || !strstr(file.data, PAM_MODULE))
        return;
    struct pam_lines lines = pam_parse(pool, file.data);
    EACH (line, lines.at, lines.n)
        use->set_up |= pam_line_calls(line, PAM_MODULE);
    pam_block_groups(pool, file.data, &use->exempt_groups);
}

struct pam_use pam_files_inspect_in(struct pool *pool, const struct pam_directories *in)
{
    struct strv names = {0};
    struct pam_use use = {0};
    struct error error;

    if (pam_file_names(pool, in->local, &names, &error) < 0 ||
        pam_file_names(pool, in->vendor, &names, &error) < 0)
        use.problem = pool_strdup(pool, error.text);
    EACH_STRING (name, names)
        inspect_file(pool, pam_file_find(pool, in, *name), &use);
    return use;
}

struct pam_use pam_files_inspect(struct pool *pool)
{
    return pam_files_inspect_in(pool, &pam_directories);
}

static int read_included(struct walk *walk, const char *name, struct place place, struct file *ret,
                         struct error *error)
{
    const char *path = pam_file_find(walk->pool, walk->in, name);

    if (!path)
        return fail_at(error, place, "the included file %.60s is missing", name);
    if (++walk->includes > INCLUDES_LIMIT)
        return fail_at(error, place, "the files include each other, or more than %d others",
                       INCLUDES_LIMIT);
    return file_read(walk->pool, path, ret, error);
}

/* NOLINTNEXTLINE(misc-no-recursion): INCLUDES_LIMIT bounds it */
static int walk_file(struct walk *walk, const struct file *file, bool in_substack,
                     struct error *error)
{
    struct pam_lines lines = pam_parse(walk->pool, file->data);

    EACH (line, lines.at, lines.n) {
        struct place place = {file->path, line->number};
        bool substack = strcaseeq(line->control, "substack");
        struct file included;

        if (line->unfinished)
            return fail_at(error, place, "the file ends after a backslash");
        if (!line->module || (line->type && !strcaseeq(line->type, walk->type)))
            continue;
        if (!substack && !strcaseeq(line->control, "include")) {
            *PUSH(walk->pool, walk->stack.at, walk->stack.n) =
                (struct pam_step){*line, place, in_substack};
            continue;
        }
        int r = read_included(walk, line->module, place, &included, error);
        if (r >= 0)
            r = walk_file(walk, &included, in_substack || substack, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int pam_stack_load(struct pool *pool, const struct pam_directories *in, const struct file *file,
                   const char *type, struct pam_stack *ret, struct error *error)
{
    struct walk walk = {.pool = pool, .in = in, .type = type};
    int r = walk_file(&walk, file, false, error);

    *ret = walk.stack;
    return r;
}

int pam_stack_of_service(struct pool *pool, const struct pam_directories *in, const char *service,
                         const char *type, struct pam_stack *ret, struct error *error)
{
    const char *path = pam_file_find(pool, in, service);
    struct file file;

    *ret = (struct pam_stack){0};
    int r = path ? file_read(pool, path, &file, error) : 0;
    return r < 0 || !path ? r : pam_stack_load(pool, in, &file, type, ret, error);
}

const struct pam_step *pam_stack_find(const struct pam_stack *stack, const char *module)
{
    EACH (step, stack->at, stack->n)
        if (pam_line_calls(&step->line, module))
            return step;
    return NULL;
}

bool pam_step_is_fallback(const struct pam_stack *stack, const struct pam_step *step)
{
    return pam_line_calls(&step->line, "pam_deny.so") && step > stack->at &&
           strcasestr(step[-1].line.control, "success=");
}
