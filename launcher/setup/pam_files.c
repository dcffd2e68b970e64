#include "launcher/setup/pam_files.h"

#include <fnmatch.h>

#include "launcher/util/memory.h"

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

    if (access(local, F_OK) == 0)
        return local;
    return access(vendor, F_OK) == 0 ? vendor : NULL;
}

struct strv pam_file_names(struct pool *pool, const char *directory)
{
    static const char copies[] = "@(*~|*[.-]@(bak|backup|old|orig|save)*|*.@(dpkg-|ucf-|rpm)*)";
    struct strv all = names_in(pool, "%s", directory), names = {0};

    EACH_STRING (name, all)
        if (fnmatch(copies, *name, FNM_EXTMATCH) != 0)
            strv_add(pool, &names, *name);
    return names;
}

static void inspect_file(struct pool *pool, const char *path, struct pam_use *use)
{
    const char *text = path ? file_value(pool, "%s", path) : NULL;

    if (!text || !strstr(text, PAM_MODULE))
        return;
    struct pam_lines lines = pam_parse(pool, text);
    EACH (line, lines.at, lines.n)
        use->set_up |= pam_line_calls(line, PAM_MODULE);
    pam_block_groups(pool, text, &use->exempt_groups);
}

struct pam_use pam_files_inspect_in(struct pool *pool, const struct pam_directories *in)
{
    struct strv names = pam_file_names(pool, in->local), vendor = pam_file_names(pool, in->vendor);
    struct pam_use use = {0};

    EACH_STRING (name, vendor)
        strv_add_new(pool, &names, *name);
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

const struct pam_step *pam_stack_find(const struct pam_stack *stack, const char *module)
{
    EACH (step, stack->at, stack->n)
        if (pam_line_calls(&step->line, module))
            return step;
    return NULL;
}
