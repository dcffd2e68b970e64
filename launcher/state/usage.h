/* What `gres status` needs root for: the rows of the Usage method. */
#pragma once

#include "launcher/inventory/drivers.h"

/* Of the gpu with this index, as its driver tells. */
struct load {
    int index;
    int percent; /* -1 if unknown */
    int64_t memory_used, memory_total;
    bool lists; /* `users` has all of its processes */
};

/* Of one lease on one GPU. */
struct share_use {
    const char *id;
    int index;
    int64_t used;         /* -1 if the driver does not tell */
    enum keeping keeping; /* the way that is in force */
};

struct gres_process {
    pid_t pid;
    uid_t uid;
    const char *user, *command;
    const char *container; /* the name of the one that it is in, or NULL */
    struct strv files;     /* of a stray or a spared one: those that no grant covers */
    int index;             /* of a user: the gpu, and its memory there; 0 if that is unknown */
    int64_t memory;
};

struct gres_processes {
    struct gres_process *at;
    size_t n;
};

struct usage {
    const char *silence; /* of a driver */
    struct load *loads;
    size_t n_loads;
    struct share_use *shares;
    size_t n_shares;
    struct gres_processes users;      /* they have a context */
    struct gres_processes strays;     /* they use a GRES without a grant */
    struct gres_processes spared;     /* they have a GPU open without a grant, and are watched */
    struct gres_processes containers; /* one holder in each, with all that it holds */
};

/* Appends a load for each GPU that a driver has told of. */
void usage_add_loads(struct pool *pool, const struct gres_list *list, const struct drivers *drivers,
                     struct usage *usage);

void usage_write(struct text *body, const struct usage *usage);
int usage_read(const struct record *record, struct usage *ret, struct error *error);
