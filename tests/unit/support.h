/* What every unit test has: a pool, an error, a directory of its own, and table-driven checks. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "pam_gres/base/error.h"

/* cmocka has a fail() too. */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#pragma pop_macro("fail")

#include "launcher/inventory/inventory.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/policy/policy.h"

#define RELEASED BECAUSE(END_RELEASED, "released")

/* Defines a test and adds it to those that main() runs. */
#define TEST(name) \
    static void name(void **state); \
    __attribute__((constructor)) static void add_##name(void) \
    { \
        test_add(#name, name); \
    } \
    static void name(void **state __attribute__((unused)))
void test_add(const char *name, CMUnitTestFunction function);

/* Both are fresh for each test, which runs in an empty temporary directory. */
extern struct pool *const scratch;
extern struct error problem;
/* The directory that the program was started in: the root of the repository. */
extern const char *repository;

#define format(...) pool_printf(scratch, __VA_ARGS__)

/* Starts an expected text that is a part of the error, where failure is the right answer. */
#define FAILS "\a"

/* `actual` is NULL for a failure that `problem` describes. */
#define expect(actual, expected) expect_at(__FILE__, __LINE__, #actual, (actual), (expected))
#define expect_ok(result) expect_at(__FILE__, __LINE__, #result, (result) < 0 ? NULL : "", "")
#define expect_error(result, part) \
    expect_at(__FILE__, __LINE__, #result, (result) < 0 ? NULL : "success", FAILS part)
void expect_at(const char *file, int line, const char *what, const char *actual,
               const char *expected);

struct example {
    const char *input, *expected;
};

/* Holds the function against every example, and reports each that differs. */
#define expect_each(function, examples) \
    expect_each_at(__FILE__, __LINE__, function, examples, ARRAY_SIZE(examples))
void expect_each_at(const char *file, int line, const char *(*function)(const char *),
                    const struct example *examples, size_t count);

/* Writes a file below the test's directory, with the directories that lead to it. */
void put_file(const char *path, const char *content);
void put_link(const char *path, const char *target);
/* Writes a shell script into the directory that it returns, to stand in for a program. */
const char *put_program(const char *name, const char *script);
const char *absolute(const char *path);
/* Returns once the clock that dates files has moved on. */
void await_clock_tick(void);

struct idset ids(const char *list);
const char *ids_text(struct idset set);
const char *joined(struct strv list);
/* "gpu0:a100=/dev/nvidia0@0-3 license*2": name, index, type, count, files and cores of each. */
const char *gres_text(const struct gres *list, size_t count);

/* The inventory of node n1, which has no scheduler. */
struct inventory inventory_of(const char *gres_conf, const char *topology);
/* Parses a policy whose path is "policy". */
int policy_of(const char *text, struct policy *ret);
