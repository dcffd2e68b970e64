#include "launcher/show/prometheus.h"

#include "launcher/util/fatal_pool.h"

static const char *format_labels(struct pool *pool, const char *const *labels)
{
    struct text text = {.pool = pool};

    for (; labels && *labels; labels += 2) {
        char *value = pool_strdup(pool, or_else(labels[1], ""));
        make_printable(value);
        text_add(&text, "%s%s=\"", text.length ? "," : "{", labels[0]);
        for (; *value; value++)
            text_add(&text, strchr("\"\\", *value) ? "\\%c" : "%c", *value);
        text_add(&text, labels[2] ? "\"" : "\"}");
    }
    return text_get(&text);
}

void metric_add(struct pool *pool, struct metric *metric, double value, const char *const *labels)
{
    const char *formatted = format_labels(pool, labels);

    EACH (sample, metric->samples, metric->n_samples) {
        if (!streq(sample->labels, formatted))
            continue;
        sample->value += value;
        return;
    }
    *PUSH(pool, metric->samples, metric->n_samples) = (struct sample){formatted, value};
}

void metric_write(struct text *text, const struct metric *metric)
{
    if (metric->n_samples)
        text_add(text, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                 ends_with(metric->name, "_total") ? "counter" : "gauge");
    EACH (sample, metric->samples, metric->n_samples)
        text_add(text, "%s%s %.15g\n", metric->name, sample->labels, sample->value);
}
