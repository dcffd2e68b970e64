/* What a login would get, worked out by the code that enforces it. */
#pragma once

#include "launcher/cli/cli.h"
#include "pam_gres/policy/decision.h"

struct question {
    const char *user, *service, *from, *policy;
    int minute_of_week; /* -1 for now */
};

struct explanation {
    struct pool *pool;
    struct view view;
    struct question question;
    struct account account;
    enum role role;
    bool resolved; /* the settings are this login's own */
    struct settings settings;
    struct holdings holdings;
    struct decision decision;
    const char *caveat;
    struct strv scope, fence; /* unit properties */
    struct strv variables;
};

/* A login that would be refused is no failure: an unknown user or a bad draft policy is. */
int explanation_build(struct cli *cli, struct question question, struct explanation *ret);
