/* What `gres topo` shows, apart from how it is drawn. Pure. */
#pragma once

#include "launcher/show/occupancy.h"
#include "launcher/show/screen.h"

#define LANE_SLOTS 8
/* A user's grants all have one of this many colours. */
#define HUES 6

/* What stands in a core or in a slot of a GRES: one of these, or a position among the keys. */
enum { MARK_FREE = -1, MARK_SHARED = -2, MARK_SEVERAL = -3, MARK_RIVAL = -4 };

/* Tables of those marks go by the negated mark. */
#define MARKS (1 - MARK_RIVAL)
extern const char *const mark_meanings[MARKS];

/* One socket; or all of them where each has one core, as for a line that has only CPUs=. */
struct box {
    const char *title;
    struct idset cores;
};

/* A grant, in the legend. */
struct key {
    const struct grant *grant;
    char letter;
    int hue;
    const char *holds; /* "gpu 0-6, cores 2-16, 4h left" */
};

/* One GRES, the slices of one GPU, or a few alike that are no GPUs. */
struct lane {
    const char *label;
    int slots[LANE_SLOTS];
    int n_slots;
    struct idset cores; /* those that the node has */
};

struct diagram {
    const struct inventory *inventory;
    const char *size, *summary;
    struct box *boxes;
    size_t n_boxes;
    struct lane *lanes;
    size_t n_lanes;
    int widest_label, most_slots; /* of any lane */
    struct key *keys;
    size_t n_keys;
    int *marks; /* of each core */
    bool uses[MARKS];
    struct strv remarks;
    struct idset shared;
    struct idset unbound; /* empty unless some GRES is bound to others */
};

struct diagram diagram_build(struct pool *pool, const struct inventory *inventory,
                             const struct all_records *records, const struct idset *shared,
                             int64_t now);

/* "cores 0-31, CPUs 0-31,64-95". */
const char *diagram_describe_cores(struct pool *pool, const struct diagram *diagram,
                                   const struct idset *cores);

/* The size of equal bands of at most `most` cores into which the cores divide. */
int band_size(const struct idset *cores, int most);
/* Takes the next band off the cores, into `band`. Returns its size. */
int band_take(struct idset *cores, int size, int *band);
/* How many cores of the band, from this position, are on one NUMA node. */
int band_numa_run(const struct topology *topology, const int *band, int count, int from);
/* How many, from this position, the lane is bound to; it may be none. */
int band_lane_run(const struct lane *lane, const int *band, int count, int from);
bool band_touches(const int *band, int count, const struct lane *lane);

void diagram_draw(struct screen *screen, const struct diagram *diagram);
const char *diagram_svg(struct pool *pool, const struct diagram *diagram);
