#include "launcher/inventory/slurmd_query.h"

#include <libgen.h>
#include <stdlib.h>

#include "launcher/inventory/slurmd.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define FIRST_WITHOUT_CGROUPS 2405

int slurmd_ask_release(struct pool *pool, const struct toolbox *tools)
{
    const char *output;
    int64_t year, month;
    struct error unknown;

    if (program_output(pool, tools, ARGV("slurmd", "-V"), &output, &unknown) < 0)
        return 0;
    output += strcspn(output, "0123456789");
    if (!scan_number(&output, &year) || *output++ != '.' || !scan_number(&output, &month) ||
        year > 99 || month > 12)
        return 0;
    return (int)(year * 100 + month);
}

int slurmd_ask_future_name(struct pool *pool, const struct toolbox *tools, struct slurmd *slurmd,
                           struct error *error)
{
    const char *output, *host = short_hostname(pool);
    int r = program_output(
        pool, tools, ARGV("sinfo", "--local", "--all", "--noheader", "--Node", "--format=%n %N"),
        &output, error);

    if (r < 0)
        return fail_within(error, r, "slurmd -F has its name from the controller");
    struct strv lines = split(pool, output, "\n");
    EACH_STRING (line, lines) {
        struct strv words = split(pool, *line, " ");
        if (words.n == 2 && (streq(words.at[0], host) || streq(words.at[0], full_hostname(pool)))) {
            slurmd->name = words.at[1];
            return 0;
        }
    }
    return fail(error, ENXIO,
                "the controller has given slurmd -F on %s no name yet; see slurmd's log", host);
}

/*
 * slurmd -G starts up like the daemon: it opens its log, sets up its cgroups, and has every step
 * that it finds in its spool directory reconfigure. So it gets a directory of its own for all that.
 */
static int make_private_conf(struct pool *pool, const char *directory, const char *real,
                             int release, struct error *error)
{
    const char *source = dirname(pool_strdup(pool, real));
    bool no_cgroups = release >= FIRST_WITHOUT_CGROUPS;
    struct strv names = {0};

    int r = directory_list(pool, source, &names, error);
    EACH_STRING (name, names)
        if (r >= 0 && symlink(pool_printf(pool, "%s/%s", source, *name),
                              pool_printf(pool, "%s/%s", directory, *name)) < 0)
            r = fail_errno(error, "cannot write in %s", directory);
    /* These replace the links, not the files behind them. */
    if (r >= 0 && no_cgroups)
        r = file_write(pool_printf(pool, "%s/cgroup.conf", directory), "CgroupPlugin=disabled\n",
                       0600, error);
    return r < 0 ? r
                 : file_write(
                       pool_printf(pool, "%s/slurm.conf", directory),
                       pool_printf(pool, "Include %s\nSlurmdSpoolDir=%s\nSlurmdLogFile=/dev/null\n",
                                   real, directory),
                       0600, error);
}

static void remove_private_conf(struct pool *pool, const char *directory)
{
    struct strv names = names_in(pool, "%s", directory);

    EACH_STRING (name, names)
        (void)unlink(pool_printf(pool, "%s/%s", directory, *name));
    (void)rmdir(directory);
}

static int run_slurmd(struct pool *pool, struct toolbox tools, const struct slurm_conf *slurm,
                      struct outcome *ret, struct error *error)
{
    /* Without -D, 24.11.0 to 24.11.2 print nothing. */
    struct strv argv = split(pool, "slurmd -G -D -N", " ");

    strv_add(pool, &argv, slurm->node);
    if (slurm->dynamic_line) {
        strv_add(pool, &argv, "-Z");
        strv_add(pool, &argv, pool_printf(pool, "--conf=%s", slurm->dynamic_line));
    }
    if (slurm->own_parameters)
        strv_add(pool, &argv, pool_printf(pool, "--parameters=%s", slurm->own_parameters));
    (void)PUSH(pool, argv.at, argv.n);
    /* Or under auth/slurm it replaces the running slurmd's socket with one that dies with it. */
    tools.variable = "SLURM_CONFIG_FETCH=1";
    return program_run(pool, &tools, argv.at, ret, error);
}

static const char *without_own_remarks(struct pool *pool, const char *errors)
{
    struct strv lines = split(pool, errors, "\n"), kept = {0};

    EACH_STRING (line, lines)
        if (!strstr(*line, "specified more than once"))
            strv_add(pool, &kept, *line);
    return strv_join(pool, &kept, "\n");
}

int slurmd_ask_gres(struct pool *pool, const struct toolbox *tools, const struct slurm_conf *slurm,
                    const struct strv *inputs, struct gres_list *ret, struct error *error)
{
    char directory[] = "/tmp/gres-slurmd.XXXXXX";
    struct toolbox own = *tools;
    struct outcome outcome;
    int r = 0;

    if (!mkdtemp(directory))
        return fail_errno(error, "cannot create a directory in /tmp");
    /* An Include that climbs out of the directory would not be found from another. */
    if (!strstr(strv_join(pool, inputs, " "), "/../")) {
        r = make_private_conf(pool, directory, tools->slurm_conf, slurm->release, error);
        own.slurm_conf = pool_printf(pool, "%s/slurm.conf", directory);
    }
    if (r >= 0)
        r = run_slurmd(pool, own, slurm, &outcome, error);
    remove_private_conf(pool, directory);
    if (r < 0)
        return r;

    outcome.errors = without_own_remarks(pool, outcome.errors);
    if (outcome.status)
        return program_fail(pool, "slurmd -G", &outcome, error);
    return slurmd_parse(pool, pool_printf(pool, "%s\n%s", outcome.errors, outcome.output), ret,
                        error);
}
