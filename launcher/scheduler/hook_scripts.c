#include <glob.h>

#include "launcher/scheduler/hook_scripts.h"
#include "launcher/util/fatal_pool.h"

#define SCRIPTS_LIMIT 256

/* Adds the scripts that a line of shell names by a full path, alone or as a directory of them. */
static void add_named_scripts(struct pool *pool, const char *code, struct strv *scripts)
{
    struct strv words = split(pool, code, " \t\r;|&<>()=\"'`");
    struct stat status;

    EACH_STRING (word, words) {
        if (**word != '/' || strspn(*word, "/*") == strlen(*word) || after_prefix(*word, "/dev/") ||
            after_prefix(*word, "/proc/") || after_prefix(*word, "/sys/"))
            continue;
        bool is_directory = stat(*word, &status) == 0 && S_ISDIR(status.st_mode);
        CLEANUP(globfree) glob_t found = {0};
        (void)glob(is_directory ? pool_printf(pool, "%s/*", *word) : *word, 0, NULL, &found);
        EACH (path, found.gl_pathv, found.gl_pathc)
            if (scripts->n < SCRIPTS_LIMIT && stat(*path, &status) == 0 &&
                S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR))
                strv_add_new(pool, scripts, pool_strdup(pool, *path));
    }
}

bool script_calls_hook(struct pool *pool, const char *path, const char *hook)
{
    struct strv scripts = {0};
    struct error ignored;
    struct file script;

    strv_add(pool, &scripts, path);
    for (size_t i = 0; i < scripts.n; i++) {
        int r = file_read(pool, scripts.at[i], &script, &ignored);
        if (r == -EACCES && i == 0)
            return true;

        bool is_text = r >= 0 && strlen(script.data) == script.size;
        struct strv lines = split(pool, is_text ? script.data : NULL, "\n");
        EACH_STRING (line, lines) {
            const char *code = pool_strndup(pool, *line, strcspn(*line, "#"));
            if (strstr(code, hook) || (strcasestr(code, "gres") && strstr(code, " hook ")))
                return true;
            add_named_scripts(pool, code, &scripts);
        }
    }
    return false;
}

void check_script_runs(struct findings *findings, const char *path, bool strict,
                       const char *outcome)
{
    struct stat status;

    if (stat(path, &status) < 0 ||
        ((status.st_mode & S_IXUSR) && !(strict && (status.st_mode & (S_IWGRP | S_IWOTH)))))
        return;
    finding_add(findings, SEVERITY_ERROR, "hook-mode", (struct place){path, 0},
                "the hook has mode %03o, so %s", status.st_mode & 0777, outcome);
    finding_fix(findings, "chmod 755 %s", path);
}
