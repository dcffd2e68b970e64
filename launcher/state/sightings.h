/* Puts the journal's entries about grants together into the times that they were held. Pure. */
#pragma once

#include "pam_gres/base/record.h"

enum sighting_kind { SEEN_GRANTED, SEEN_ENDED, SEEN_LIVE };

/* A journal entry about a grant, or a grant that is live now. */
struct sighting {
    enum sighting_kind kind;
    uid_t uid;
    const char *user, *id;
    const char *boot;  /* in older entries, lease ids start again at each */
    const char *usage; /* as GRES_USAGE */
    int64_t start;
    int64_t time;     /* of the entry; for a live grant, now */
    int64_t order;    /* in the journal, which stays true when the clock is set back */
    int64_t boot_end; /* the last entry of its boot; 0 for the present boot */
    const char *name, *list, *reason, *status; /* as the journal's fields; may be NULL */
};

/* One grant from its start to its end. A requeued job has several. */
struct span {
    const struct sighting *last; /* of SEEN_GRANTED if the journal does not have the end */
    int64_t end;                 /* for a live grant, now; 0 if nothing tells */
};

struct spans {
    struct span *at;
    size_t n;
};

/* By user and id. It sorts the sightings. */
struct spans spans_of(struct pool *pool, struct sighting *sightings, size_t count);

/* A grant of under a second is in the period, but not one that only touches it. */
bool span_is_in(const struct span *span, int64_t since, int64_t until);
