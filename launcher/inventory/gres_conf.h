/* gres.conf, read as Slurm reads it. */
#pragma once

#include "launcher/inventory/conf.h"
#include "pam_gres/grant/gres.h"

#define GRES_FILES_LIMIT 1024   /* on one line */
#define GRES_RECORDS_LIMIT 4096 /* lines for one node */

/* One line. Unless it is `multiple`, each of its files is a GRES of its own. */
struct gres_record {
    struct gres gres;
    bool multiple;
};

struct gres_conf {
    struct gres_record *records; /* the Name= lines, then this node's NodeName= lines */
    size_t n_records;
    const char *autodetect; /* NULL if it is off */
    bool detection_off;     /* by AutoDetect=off, and not for want of the key */
    struct place autodetect_place;
    struct strv warnings; /* "file:line: cause" for each mistake that slurmd passes over */
    const char *skipped;  /* the first of them that has cost a line: its host list is malformed */
};

/* `release` is Slurm's, as in struct slurm_conf. */
int gres_conf_parse(struct pool *pool, const struct conf *conf, const char *node, int release,
                    struct gres_conf *ret, struct error *error);

/* Returns `result`. If that is a failure, a line that was skipped is named as its first cause. */
int gres_conf_blame(const struct gres_conf *conf, int result, struct error *error);

/* Whether a release of Slurm that we know finds GPUs with this value of AutoDetect=. */
bool is_gpu_detector(const char *autodetect);

/* Cores= as Slurm takes it: brackets and other stray characters are skipped. */
int parse_cores(struct pool *pool, const char *text, struct idset *ret, struct error *error);
