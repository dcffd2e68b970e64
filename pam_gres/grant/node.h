/* What gresd has worked out about the node, so that a login needs no hardware library. */
#pragma once

#include "pam_gres/grant/grant.h"

struct node {
    const char *name;
    enum source source;
    bool set_up; /* a PAM file names the module */
    bool audit;
    const char *problem;      /* why the inventory cannot be read now */
    bool has_inventory;       /* the device lists are valid, if only from before the problem */
    bool slurm_confines;      /* Slurm is configured to filter its steps' devices */
    bool jobs_limit_memory;   /* the scheduler holds each job to its own */
    const char *step_sockets; /* Slurm's; a job's id and its step's follow. NULL without Slurm */
    bool logins_enter_alone;  /* a step's daemon need not hear of them, and may crash if it does */
    unsigned policy_stamp;    /* of the policy file that this was made from */
    int utc_offset;           /* seconds; a caller's TZ must not move Hours= */
    struct idset shared_cpus;
    struct strv open_devices; /* DeviceAllow= entries for all that is no GRES */
    struct device *devices;
    size_t n_devices;
    NODE_MORE_MEMBERS
};

extern const struct row_type node_row;

const struct device *node_find_device(const struct node *node, const char *path);

uint32_t node_hash_devices(uint32_t stamp, const struct node *node);
/* Changes whenever a device list made from this node would. */
uint32_t node_device_stamp(const struct node *node);

int node_read(const struct record *record, struct node *ret, struct error *error);
