#include "launcher/cli/program_check.h"

#include <fcntl.h>
#include <stdlib.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/file.h"

#define DEFAULT_SEARCH "/bin:/usr/bin" /* execvp()'s */
#define FIRST_LINE_LIMIT 256           /* what the kernel reads of a script */
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

#define found(state, error, ...) (error_set((error), __VA_ARGS__), (state))

static bool is_a(const char *path, mode_t type)
{
    struct stat status;

    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* The first match that can be executed; else the first file, or NULL. A path is its own match. */
static const char *look_up(struct pool *pool, const char *name, const char *search)
{
    const char *first = NULL;

    if (strchr(name, '/'))
        return access(name, F_OK) < 0 && errno == ENOENT ? NULL : name;
    for (char *rest = pool_strdup(pool, or_else(search, DEFAULT_SEARCH)); rest;) {
        const char *directory = strsep(&rest, ":");
        const char *path = pool_printf(pool, "%s/%s", *directory ? directory : ".", name);
        if (!is_a(path, S_IFREG))
            continue;
        if (access(path, X_OK) == 0)
            return path;
        first = or_else(first, path);
    }
    return first;
}

/* The name of a directory that exists may have any characters. */
static bool is_shell_text(struct pool *pool, const char *word)
{
    const char *last = *word == '~' ? word : NULL;

    for (const char *c = word; (c = strpbrk(c, " \t\n|&;<>$`*(")); c++)
        last = c;
    const char *slash = last ? strchr(last, '/') : NULL;
    return last && !(slash && is_a(pool_strndup(pool, word, (size_t)(slash - word)), S_IFDIR));
}

static enum program_state describe_missing(struct pool *pool, const char *program,
                                           struct error *error)
{
    size_t name_length = strspn(program, NAME_LETTERS);

    if (!*program)
        return found(PROGRAM_WRONG, error, "the program's name is empty; is a variable not set?");
    if (is_shell_text(pool, program))
        return found(PROGRAM_WRONG, error,
                     "'%.100s' is no program, but text for a shell; put sh -c before it", program);
    if (name_length && program[name_length] == '=')
        return found(PROGRAM_WRONG, error,
                     "'%.100s' is no program, but sets a variable; put env before it", program);
    if (strchr(program, '/'))
        return found(PROGRAM_NO_PATH, error, "%.200s does not exist", program);
    if (is_a(program, S_IFREG))
        return found(PROGRAM_NO_NAME, error,
                     "%.100s is not in PATH; for the file in this directory, write ./%.100s",
                     program, program);
    return found(PROGRAM_NO_NAME, error,
                 "%.100s is not in PATH; check its spelling, or for a shell's own command, use "
                 "sh -c '...'",
                 program);
}

static enum program_state examine_script(struct pool *pool, const char *path, const char *search,
                                         struct error *error)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    char line[FIRST_LINE_LIMIT + 1] = "";

    if (fd < 0 || read(fd, line, FIRST_LINE_LIMIT) < 0)
        return PROGRAM_RUNS;
    if (after_prefix(line, "\ufeff#!"))
        return found(PROGRAM_DOUBTFUL, error,
                     "a byte-order mark hides the #! line of %.200s, so /bin/sh will read it; save "
                     "it as UTF-8 without one",
                     path);
    *strchrnul(line, '\n') = '\0';
    struct strv words = split(pool, after_prefix(line, "#!"), " \t");
    if (!words.n)
        return PROGRAM_RUNS;

    const char *interpreter = words.at[0];
    if (!strchr(interpreter, '/'))
        interpreter = pool_printf(pool, "./%s", interpreter);
    else if (words.n == 2 && ends_with(interpreter, "/env") && look_up(pool, interpreter, NULL) &&
             *words.at[1] != '-')
        interpreter = words.at[1];
    if (strchr(line, '\r'))
        return found(strchr(interpreter, '\r') ? PROGRAM_WRONG : PROGRAM_DOUBTFUL, error,
                     "the #! line of %.150s ends in a carriage return, as on Windows; save it with "
                     "Unix line ends, or run: dos2unix %.150s",
                     path, path);
    if (look_up(pool, interpreter, search))
        return PROGRAM_RUNS;
    if (strchr(interpreter, '/'))
        return found(PROGRAM_NO_PATH, error,
                     "%.150s, which the #! line of %.150s names, does not exist", interpreter,
                     path);
    return found(PROGRAM_NO_NAME, error,
                 "%.100s, which the #! line of %.150s names, is not in PATH; mend that line, or "
                 "activate the environment that has it",
                 interpreter, path);
}

enum program_state program_examine(struct pool *pool, const char *program, const char *search,
                                   struct error *error)
{
    const char *path = look_up(pool, program, search);

    /* Long text for a shell, or text that starts with a file's name, fails in other ways. */
    if (!path || (access(path, F_OK) < 0 && is_shell_text(pool, program)))
        return describe_missing(pool, program, error);
    if (access(path, F_OK) < 0) {
        (void)fail_errno(error, "cannot run %.200s", path);
        return PROGRAM_WRONG;
    }
    if (!is_a(path, S_IFREG))
        return found(PROGRAM_WRONG, error, "%.200s is %s; name a program", path,
                     is_a(path, S_IFDIR) ? "a directory" : "not a regular file");
    if (access(path, X_OK) < 0)
        return found(PROGRAM_WRONG, error,
                     "you may not execute %.150s; put its interpreter before it, such as python "
                     "or sh, or run: chmod +x %.150s",
                     path, path);
    return examine_script(pool, path, search, error);
}

/* The tickets first, as a run has its grant before it loses its ticket. */
bool user_has_runs(const struct store *store, uid_t uid)
{
    struct strv ids = names_in(store->pool, "%s/queue", store->directory);
    struct holdings holdings;
    struct error ignored;
    struct ticket ticket;

    for (size_t i = ids.n; i-- > 0;)
        if (ticket_load(store, ids.at[i], &ticket, &ignored) >= 0 && ticket.uid == uid &&
            ticket.kind == GRANT_SUBMIT)
            return true;
    if (store_load_holdings(store, uid, &holdings, &ignored) < 0)
        return false;
    EACH (grant, holdings.grants, holdings.n_grants)
        if (grant->kind == GRANT_SUBMIT)
            return true;
    return false;
}

int program_check(struct cli *cli, const char *program, bool may_come_later)
{
    struct store store = {cli->pool, STATE_DIRECTORY};
    struct error *error = &cli->error;
    enum program_state state = program_examine(cli->pool, program, getenv("PATH"), error);

    if (state == PROGRAM_NO_PATH && !may_come_later) {
        may_come_later = user_has_runs(&store, getuid());
        /* The last of them may just have made it. */
        state = program_examine(cli->pool, program, getenv("PATH"), error);
    }
    if (state == PROGRAM_WRONG)
        return -ENOEXEC;
    if (state == PROGRAM_DOUBTFUL)
        cli_say("warning: %s", error->text);
    if (state == PROGRAM_RUNS || state == PROGRAM_DOUBTFUL)
        return 0;
    if (!may_come_later)
        return fail(error, ENOENT,
                    "%s; if it is yet to be made, name the run that makes it in --after=ID%s",
                    error->text, state == PROGRAM_NO_PATH ? ", or start it with sh -c" : "");
    cli_say("warning: %s; the run fails unless an earlier one has made it by then", error->text);
    return 0;
}
