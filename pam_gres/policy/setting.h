/* The keys of the policy file and the values that each takes. */
#pragma once

#include "pam_gres/base/idset.h"

enum setting_id {
    SET_EXEMPT,
    SET_NO_GRANT,
    SET_SEVERAL,
    SET_PIN,
    SET_LOGIN_MEMORY,
    SET_SHARED_MEMORY,
    SET_MAX_GRES,
    SET_MAX_TIME,
    SET_DEFAULT_TIME,
    SET_IDLE_TIME,
    SET_IDLE_LOAD,
    SET_BOOK_AHEAD,
    SET_MAX_BOOKED,
    SET_SCOPE,
    SET_VISIBLE_DEVICES,
    SET_KILL_GRACE,
    /* These describe the node, so a Match line cannot have them. */
    SET_SCHEDULER,
    SET_MODE,
    SET_SHARED_CORES,
    SET_SCHEDULER_PATH,
    SET_SLURM_CONF,
    SET_NODE_NAME,
    SET_MONITORS,
    SET_QUEUE,
    SET_SCREENS,
    SET_GPU_MEMORY,
    N_SETTINGS
};

enum no_grant { NO_GRANT_AUTO, NO_GRANT_DENY, NO_GRANT_SHARED, NO_GRANT_LEASE };
enum several { SEVERAL_NEWEST, SEVERAL_OLDEST, SEVERAL_ALL, SEVERAL_LONGEST };
enum pin { PIN_ALLOCATION, PIN_NEAR, PIN_OFF };
enum { SCOPE_AUTO, SCOPE_OWN, SCOPE_JOB };
enum { MODE_ENFORCE, MODE_AUDIT };
enum { GPU_MEMORY_ENFORCE, GPU_MEMORY_ADVISORY };
enum { QUEUE_ARRIVAL, QUEUE_FAIR };
enum { SCREENS_AUTO, SCREENS_NONE, SCREENS_LIST };
/* Any other value of Scheduler= is an enum source. */
enum { SCHEDULER_AUTO = -1 };
/* A value of SharedCores= above zero is the N of N/socket. */
enum { SHARED_AUTO = 0, SHARED_UNBOUND = -1, SHARED_LIST = -2 };

struct setting {
    const char *text; /* as written */
    int64_t value;    /* one of the above, seconds or bytes; 0 for "none" */
    unsigned line;    /* 0 for a default */
};

struct settings {
    struct setting of[N_SETTINGS];
};

const char *setting_name(enum setting_id id);
/* What follows "lease:" in a NoGrant= whose value is NO_GRANT_LEASE. */
const char *setting_lease_gres(const struct setting *no_grant);
/* The setting with this key, in any letter case, or -1. */
int setting_find(const char *key);
int setting_parse(struct pool *pool, enum setting_id id, const char *text, struct setting *ret,
                  struct error *error);
struct settings settings_default(void);
