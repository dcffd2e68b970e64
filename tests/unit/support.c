#include "tests/unit/support.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static struct pool test_pool = {.exhausted = die_out_of_memory};
static struct CMUnitTest tests[64];
static size_t n_tests;
static char directory[PATH_MAX];

struct pool *const scratch = &test_pool;
struct error problem;
const char *repository;

static int set_up(void **state)
{
    (void)state;
    problem = (struct error){0};
    /* Not $TMPDIR: the module trusts no file below a directory that a group can write. */
    (void)snprintf(directory, sizeof(directory), "/tmp/pam-gres-test-XXXXXX");
    return mkdtemp(directory) ? chdir(directory) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    pool_free(scratch);
    return chdir(repository) < 0 ? -1 : nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void test_add(const char *name, CMUnitTestFunction function)
{
    if (n_tests == ARRAY_SIZE(tests))
        abort();
    tests[n_tests++] = (struct CMUnitTest){name, function, set_up, tear_down, NULL};
}

int main(void)
{
    static char start[PATH_MAX];

    repository = getcwd(start, sizeof(start));
    umask(022);
    return !repository || _cmocka_run_group_tests("unit", tests, n_tests, NULL, NULL) != 0;
}

static bool agrees(const char *what, const char *actual, const char *expected)
{
    const char *part = after_prefix(expected, FAILS);

    if (part ? !actual && strstr(problem.text, part) : streq(actual, expected))
        return true;
    print_error("for:      %.300s\nexpected: %s%s\ngot:      %s%s\n", what,
                part ? "an error with " : "", or_else(part, expected), actual ? "" : "the error ",
                or_else(actual, problem.text));
    return false;
}

void expect_at(const char *file, int line, const char *what, const char *actual,
               const char *expected)
{
    if (!agrees(what, actual, expected))
        _fail(file, line);
}

void expect_each_at(const char *file, int line, const char *(*function)(const char *),
                    const struct example *examples, size_t count)
{
    bool all = true;

    EACH (example, examples, count) {
        problem = (struct error){0};
        all &= agrees(example->input, function(example->input), example->expected);
    }
    if (!all)
        _fail(file, line);
}

static void make_parents(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        expect_ok(directory_make(pool_strndup(scratch, path, (size_t)(slash - path)), &problem));
}

void put_file(const char *path, const char *content)
{
    make_parents(path);
    /* Not file_write(), whose fsync() would be most of the tests' time. */
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert_int_equal(write(fd, content, strlen(content)), strlen(content));
}

void put_link(const char *path, const char *target)
{
    make_parents(path);
    assert_int_equal(symlink(absolute(target), path), 0);
}

const char *put_program(const char *name, const char *script)
{
    const char *path = format("bin/%s", name);

    put_file(path, format("#!/bin/sh\n%s\n", script));
    assert_int_equal(chmod(path, 0755), 0);
    return absolute("bin");
}

void await_clock_tick(void)
{
    struct stat just_changed = {0};
    struct timespec now;

    /* From Linux 6.13 a file's time can be ahead of the coarse clock, but not of this one. */
    assert_int_equal(clock_gettime(CLOCK_REALTIME, &just_changed.st_ctim), 0);
    do {
        (void)usleep(1000);
        assert_int_equal(clock_gettime(CLOCK_REALTIME_COARSE, &now), 0);
    } while (!file_is_settled(&just_changed, now));
}

const char *absolute(const char *path)
{
    return format("%s/%s", directory, path);
}

struct idset ids(const char *list)
{
    struct idset set = {0};

    expect_ok(idset_parse(list, &set, &problem));
    return set;
}

const char *ids_text(struct idset set)
{
    return idset_format(scratch, &set);
}

const char *joined(struct strv list)
{
    return strv_join(scratch, &list, " ");
}

const char *gres_text(const struct gres *list, size_t count)
{
    struct text text = {.pool = scratch};

    EACH (gres, list, count) {
        text_separate(&text, " ");
        text_add(&text, "%s", gres->name);
        if (gres->index != NO_INDEX)
            text_add(&text, "%d", gres->index);
        if (gres->type)
            text_add(&text, ":%s", gres->type);
        if (gres->count != 1)
            text_add(&text, "*%lld", (long long)gres->count);
        if (gres->files.n)
            text_add(&text, "=%s", strv_join(scratch, &gres->files, ","));
        if (!idset_empty(&gres->cores))
            text_add(&text, "@%s", ids_text(gres->cores));
    }
    return text_get(&text);
}

struct inventory inventory_of(const char *gres_conf, const char *topology)
{
    struct inventory_query query = {.directory = "local", .node = "n1", .topology = topology};
    struct inventory inventory;

    put_file("local/gres.conf", gres_conf);
    expect_ok(inventory_build(scratch, &query, &inventory, &problem));
    return inventory;
}

int policy_of(const char *text, struct policy *ret)
{
    struct file file = {.path = "policy", .data = text, .size = strlen(text)};

    return policy_parse(scratch, &file, ret, &problem);
}
