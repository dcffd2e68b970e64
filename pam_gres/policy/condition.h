/* The conditions of a Match line, and whom they are held against. */
#pragma once

#include "pam_gres/base/text.h"
#include "pam_gres/policy/account.h"

/* Group comes last, so that the name service is asked only when all else matches. */
enum condition_kind { IF_USER, IF_SERVICE, IF_FROM, IF_HOURS, IF_GROUP, N_CONDITIONS };

extern const char *const condition_names[];

struct subject {
    struct account account;
    /*
     * Both are NULL when the question is about the user and not about one login; Service= and
     * From= then never match. A login from the node itself has an empty `from`.
     */
    const char *service, *from;
    int minute_of_week; /* from Monday 00:00, local time */
    int (*in_group)(const struct account *account, const char *group, struct error *error);
};

/* The user as such, at a moment given in local seconds since the epoch. */
struct subject subject_at(const struct account *account, int64_t local_time);

/* Checks one item of a comma list, with or without its '!'. */
int condition_check(enum condition_kind kind, const char *item, struct error *error);

/* Returns 1 if no negated item matches, and a plain one does or there is none. */
int condition_holds(enum condition_kind kind, const struct strv *items,
                    const struct subject *subject, struct error *error);
