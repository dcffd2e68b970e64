/*
 * The schedulers' answers have users' job names and variables in them. Each function here runs one
 * pure parser in util/sandbox.h, and checks what comes back. Nothing else may call those parsers.
 */
#pragma once

#include "launcher/scheduler/pbs_job.h"
#include "launcher/scheduler/slurm_parse.h"
#include "launcher/scheduler/torque_xml.h"

struct answer {
    const char *text;
    bool is_json; /* where the command has two formats */

    /* What was asked about, as far as the parser needs it */
    const char *id, *node;
    bool script_runs;
};

/* squeue_parse() */
int answer_slurm_jobs(struct pool *pool, struct answer answer, struct jobs *ret,
                      struct error *error);
/* scontrol_parse_request() */
bool answer_slurm_request(struct pool *pool, struct answer answer, struct job *ret);
/* scontrol_parse_json() or scontrol_parse_text() */
int answer_slurm_share(struct pool *pool, struct answer answer, struct slurm_share *ret,
                       struct error *error);
/* scontrol_json_is_cancelled() or scontrol_text_is_cancelled() */
int answer_slurm_is_cancelled(struct pool *pool, struct answer answer);
/* pbs_parse_job() or pbs_parse_listing() */
int answer_pbs_job(struct pool *pool, struct answer answer, struct pbs_job *ret,
                   struct error *error);
/* torque_parse() */
int answer_torque_job(struct pool *pool, struct answer answer, struct torque_job *ret,
                      struct error *error);
