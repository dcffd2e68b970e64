/* The policy file, and the settings that it gives one user or login. */
#pragma once

#include "pam_gres/base/lexer.h"
#include "pam_gres/policy/condition.h"
#include "pam_gres/policy/setting.h"

#define POLICY_PATH "/etc/security/pam_gres.conf"
#define POLICY_RULES_LIMIT 4096

struct rule {
    unsigned line;
    struct strv conditions[N_CONDITIONS];
    struct settings settings; /* those that the line lacks have a line of 0 */
};

struct policy {
    const char *path;
    struct file file;         /* as it was parsed; empty if there is none */
    uint32_t stamp;           /* 0 if there is no file */
    struct settings everyone; /* the lines outside Match, over the defaults */
    struct rule *rules;
    size_t n_rules;
};

/* The policy with no file. */
struct policy policy_default(const char *path);

/* On failure both leave the defaults in `ret`. */
int policy_parse(struct pool *pool, const struct file *file, struct policy *ret,
                 struct error *error);
/* A missing file gives the defaults; one that others can write is refused. */
int policy_load(struct pool *pool, const char *path, struct policy *ret, struct error *error);

/* A user whom an earlier line exempts stays exempt though a later line's lookup fails. */
int policy_resolve(const struct policy *policy, const struct subject *subject, struct settings *ret,
                   struct error *error);
