/* The records under /run/gres, which root writes and everyone reads. architecture.md lists them. */
#pragma once

#include "pam_gres/grant/node.h"

#define STATE_DIRECTORY "/run/gres"

struct store {
    struct pool *pool;
    const char *directory;
};

/* What was last put on the user's slice. */
struct fence {
    struct strv files;
    struct idset cpus;
    bool has_shared;          /* the shared cores are in it ... */
    struct idset shared_cpus; /* ... as they were then */
    int64_t memory;           /* bytes; 0 for no limit */
    unsigned device_stamp;
    /* If node_guard_stamp() is still this, no process in the slice has a GRES without a grant. */
    unsigned clean_stamp;
};

/* A login or a command in the user's slice; or outside it, a job that we confine or log in to. */
struct scope {
    const char *unit, *cgroup;
    struct strv grants; /* none: it has only the fence, unless it follows */
    bool follows;       /* it also has its user's reservations, as they come and go */
    bool guest;         /* it has entered a run's lease, and does not keep that going */
    bool command;       /* no login: stopped with its grant */
    bool shell;         /* that command is gres shell's, whose other processes may outlive it */
    bool stays;         /* policy admits this login without a grant */
    bool outlived;      /* a login that stayed when its grants ended */
    bool in_job;        /* Slurm's cgroup for a job's logins: no unit, and not ours to limit */
    bool frozen;        /* by us, while its jobs are suspended */
    struct strv files;
    struct idset cpus;
    int64_t memory;
    struct process_id parent; /* if set, the scope ends with this process */
    struct process_id leader; /* the command itself */
    const char *lost;         /* the last of its grants that has ended */
};

struct scopes {
    struct scope *at;
    size_t n;
};

/* One user's records. */
struct holdings {
    uid_t uid;
    struct grant *grants;
    size_t n_grants;
    bool fenced;    /* the fence's record reads */
    bool had_fence; /* it is there, if only damaged */
    struct fence fence;
    const char *choice;
    struct strv damaged_ids; /* grants whose records do not read; they give nothing */
    struct error damage;     /* what is wrong with the last of them */
};

/* The path of a user's record, or with an empty prefix and name, of the user's directory. */
const char *store_user_path(const struct store *store, uid_t uid, const char *prefix,
                            const char *name);

int store_load_node(const struct store *store, struct node *ret, struct error *error);
int store_load_grant(const struct store *store, uid_t uid, const char *id, struct grant *ret,
                     struct error *error);
/* The same for a file whose name has another prefix than "grant.". */
int store_load_grant_from(const struct store *store, uid_t uid, const char *prefix, const char *id,
                          struct grant *ret, struct error *error);

/* The record of `known` as it is now. -ENOENT if it is gone, or a later grant has its id. */
int store_reload_grant(const struct store *store, const struct grant *known, struct grant *ret,
                       struct error *error);
/* A user who has no records holds nothing. */
int store_load_holdings(const struct store *store, uid_t uid, struct holdings *ret,
                        struct error *error);
/*
 * Changes whenever the node's record or one of the user's is written or removed. Take it before
 * loading them. 0 says nothing: they are missing, or so new that a change might not show.
 */
uint32_t store_stamp(const struct store *store, uid_t uid);
int store_load_scope(const struct store *store, uid_t uid, const char *unit, struct scope *ret,
                     struct error *error);
/* Appends the user's scopes, skipping damaged records. */
int store_load_scopes(const struct store *store, uid_t uid, struct scopes *scopes,
                      struct error *error);

int store_save_grant(const struct store *store, const struct grant *grant, struct error *error);
int store_save_scope(const struct store *store, uid_t uid, const struct scope *scope,
                     struct error *error);
int store_save_fence(const struct store *store, uid_t uid, const struct fence *fence,
                     struct error *error);
int store_save_choice(const struct store *store, uid_t uid, const char *id, struct error *error);
/* Writes any record into the user's directory, which it creates. */
int store_save_user_record(const struct store *store, uid_t uid, const char *prefix,
                           const char *name, const struct text *body, struct error *error);
/* The same for a record of one row. */
int store_save_row(const struct store *store, uid_t uid, const char *prefix, const char *name,
                   const struct row_type *type, const void *object, struct error *error);
void store_remove(const struct store *store, uid_t uid, const char *prefix, const char *name);

/* Has gresd look at the records soon. */
void gresd_wake(const struct store *store);

struct grant *holdings_find(const struct holdings *holdings, const char *id);
/* Appends the name of each of these grants. */
int holdings_name(struct pool *pool, const struct holdings *holdings, const struct strv *ids,
                  struct strv *names);
/* Whether it has a device filter of its own. */
bool scope_is_filtered(const struct scope *scope);

/* If it follows, gives it the files of its grants and of the reservations. 1 if they are new. */
int scope_follow_files(struct pool *pool, const struct holdings *holdings, struct scope *scope);

/* How many grants are not ending. */
size_t holdings_count_live(const struct holdings *holdings);
bool holdings_have(const struct holdings *holdings, enum grant_state state);
