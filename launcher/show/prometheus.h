/* Prometheus's text format. */
#pragma once

#include "pam_gres/base/text.h"

struct sample {
    const char *labels;
    double value;
};

struct metric {
    const char *name, *help; /* a name that ends in _total is a counter's */
    struct sample *samples;
    size_t n_samples;
};

/* `labels` has names and values in turn, and may be NULL. Samples with the same labels add up. */
void metric_add(struct pool *pool, struct metric *metric, double value, const char *const *labels);

/* Nothing for a metric without samples. */
void metric_write(struct text *text, const struct metric *metric);
