#include "launcher/state/sightings.h"

#include <stdlib.h>

#include "launcher/util/fatal_pool.h"

static int compare_grants(const struct sighting *a, const struct sighting *b)
{
    int order = compare_numbers(a->uid, b->uid);

    order = order ? order : strcmp(a->id, b->id);
    return order ? order : strcmp(a->boot, b->boot);
}

static int compare_sightings(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    int order = compare_grants(a, b);

    order = order ? order : compare_numbers(a->order, b->order);
    order = order ? order : compare_numbers(a->time, b->time);
    return order ? order : compare_numbers(a->kind, b->kind);
}

/* The sightings of one id in one boot, oldest first. */
static void add_spans(struct pool *pool, struct spans *spans, const struct sighting *sightings,
                      size_t count)
{
    const struct sighting *added = NULL, *last = &sightings[count - 1];

    EACH (sighting, sightings, count) {
        /* A crash can repeat an end, and a grant that is ending is still live. */
        if (sighting->kind == SEEN_GRANTED || (added && added->start == sighting->start))
            continue;
        *PUSH(pool, spans->at, spans->n) = (struct span){sighting, sighting->time};
        added = sighting;
    }
    if (last->kind == SEEN_GRANTED && !(added && added->start == last->start))
        *PUSH(pool, spans->at, spans->n) = (struct span){last, last->boot_end};
}

/* A reservation that has outlasted a reboot is seen in each boot, and its last sighting tells. */
static void merge_boots(struct spans *spans)
{
    size_t kept = 0;

    EACH (span, spans->at, spans->n) {
        struct span *same = NULL;
        for (size_t i = kept; !same && i-- > 0 && spans->at[i].last->uid == span->last->uid &&
                              streq(spans->at[i].last->id, span->last->id);)
            same = spans->at[i].last->start == span->last->start ? &spans->at[i] : NULL;
        if (!same)
            spans->at[kept++] = *span;
        else if (same->last->kind == SEEN_GRANTED &&
                 (span->last->kind != SEEN_GRANTED || span->end > same->end))
            *same = *span;
    }
    spans->n = kept;
}

struct spans spans_of(struct pool *pool, struct sighting *sightings, size_t count)
{
    struct spans spans = {0};

    if (count)
        qsort(sightings, count, sizeof(*sightings), compare_sightings);
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && compare_grants(&sightings[first], &sightings[next]) == 0)
            next++;
        add_spans(pool, &spans, &sightings[first], next - first);
    }
    merge_boots(&spans);
    return spans;
}

bool span_is_in(const struct span *span, int64_t since, int64_t until)
{
    int64_t start = span->last->start, seconds = min_of(span->end, until) - max_of(start, since);

    if (!span->end)
        return start >= since && start < until;
    return seconds > 0 || (!seconds && span->end == start);
}
