/* Picks one job's attributes out of `qstat -x`. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

/* Attributes as qstat gives them; NULL where the job has none. */
struct torque_job {
    const char *id, *state, *user;
    const char *exec_host, *exec_gpus;
    const char *extensions; /* -W x= */
    const char *gres;       /* -l gres= */
    const char *memory, *walltime, *start_time, *start_count;
};

/* Only XML is read: in `qstat -f`, a newline in a qsub argument forges a line. */
int torque_parse(struct pool *pool, const char *xml, const char *id, struct torque_job *ret,
                 struct error *error);
