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
    unsigned own_filter;      /* the id of gresd's filter beside systemd's; 0 if none is needed */
    unsigned device_stamp;
    /* If node_guard_stamp() is still this, no process in the slice has a GRES without a grant. */
    unsigned clean_stamp;
};

/* A login or a command in the user's slice; or outside it, a job that we confine or log in to. */
struct scope {
    const char *unit, *cgroup;
    struct strv grants; /* none: it has only the fence, unless it follows */
    bool follows;       /* it also has its user's reservations, as they come and go */
    bool command;       /* no login: stopped with its grant */
    bool stays;         /* policy admits this login without a grant */
    bool in_job;        /* Slurm's cgroup for a job's logins: no unit, and not ours to limit */
    struct strv files;
    struct idset cpus;
    int64_t memory;

    SCOPE_MORE_MEMBERS
};

struct scopes {
    struct scope *at;
    size_t n;
};

/* The grant of `gres use`. */
struct chosen_grant {
    const char *id;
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

extern const struct row_type fence_row, choice_row;

/* Whether a record's failure to load lies with the record, and not with this attempt to read it. */
static inline bool is_damage(int result)
{
    return result == -EINVAL || result == -EPERM || result == -EFBIG;
}

/* The path of a user's record, or with an empty prefix and name, of the user's directory. */
const char *store_user_path(const struct store *store, uid_t uid, const char *prefix,
                            const char *name);

int store_list_user_records(const struct store *store, uid_t uid, struct strv *names,
                            struct error *error);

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

int store_save_scope(const struct store *store, uid_t uid, const struct scope *scope,
                     struct error *error);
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

bool holdings_have(const struct holdings *holdings, enum grant_state state);
