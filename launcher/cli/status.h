/* What `gres status` shows, and its forms. */
#pragma once

#include "launcher/calendar/calendar.h"
#include "launcher/cli/cli.h"
#include "launcher/show/gpu_budget.h"
#include "launcher/show/json.h"
#include "launcher/show/screen.h"
#include "launcher/state/outages.h"
#include "launcher/state/own_runs.h"
#include "launcher/state/usage.h"

/* A fence that has a memory limit. */
struct fence_usage {
    uid_t uid;
    const char *user;
    int64_t limit, used;
};

struct status {
    const struct node *node;
    const struct inventory *inventory;
    struct share_rules share_rules;
    struct all_records records;
    struct outage *outages;        /* one for each entry of the inventory, or NULL */
    struct drains leftover_drains; /* of GRES that have left the inventory */
    const struct drivers *drivers; /* for the cards' health, or NULL */
    const char *driver_problem;    /* as view_driver_problem() */
    struct calendar calendar;
    const char *calendar_problem;
    struct own_runs own; /* the viewer's; for root, everyone's */
    struct usage usage;
    const char *usage_problem; /* why gresd did not give it */
    const char *cut_off;       /* why there may be more strays */
    struct fence_usage *fences;
    size_t n_fences;
    struct strv needing_grants; /* the holders whose logins end with their last grant */
    uid_t viewer;
    int64_t now;
    bool is_brief; /* for a page: the JSON stays small, and the driver's answer is shared */
};

/* Fills in all but the fences, `own` and `needing_grants`. It asks gresd, and not the scheduler. */
int status_gather(struct cli *cli, struct view *view, bool wakes_no_gpu, struct status *ret);
/* Its two halves: what gresd and the drivers tell, and what the records do. */
void status_ask_usage(struct cli *cli, bool wakes_no_gpu, struct status *status);
int status_read(struct cli *cli, struct view *view, struct status *ret);

/* The GPU's load, or NULL if its driver does not tell. */
const struct load *status_load_of(const struct status *status, const struct gres *gres);

/* The card that it is, or is a slice of. Its file is NULL if no driver tells of one. */
struct driver_gpu status_card_of(const struct status *status, const struct gres *gres);

/* Why it is out of service, or NULL. */
const struct outage *status_outage_of(const struct status *status, const struct gres *gres);

/* One for each entry of the inventory. */
struct budget *status_budgets(struct pool *pool, const struct status *status);

/* "free", "held", "2/4 free" and so on. */
struct cell status_state_of(struct pool *pool, const struct status *status,
                            const struct occupancy *occupancy, const struct budget *budget);

void status_draw(struct screen *screen, const struct status *status);
json_t *status_json(struct pool *pool, const struct status *status);
