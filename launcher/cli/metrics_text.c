#include "launcher/cli/metrics.h"

#include "launcher/show/prometheus.h"

enum {
    UP,
    ENFORCED,
    CHECK_ERRORS,
    CAPACITY,
    FREE,
    HELD,
    OUT_OF_SERVICE,
    LOAD,
    MEMORY_USED,
    MEMORY_SIZE,
    MEMORY_LEASED,
    MEMORY_FREE,
    LARGEST_SHARE,
    KEPT_BY,
    SHARE_SIZE,
    SHARE_LIMIT,
    SHARE_USED,
    ECC_ERRORS,
    GRANTS,
    QUEUE,
    LONGEST_WAIT,
    STRAYS,
    SPARED,
    DRIVER_SILENT,
    DRIVER_DOWN,
    REFUSALS,
    ANSWER_AGE,
    QUESTION_FAILED,
    N_METRICS,
};

static const char *const descriptions[N_METRICS][2] = {
    [UP] = {"gres_up", "Whether gresd answers."},
    [ENFORCED] = {"gres_logins_enforced", "Whether every login is known to be confined."},
    [CHECK_ERRORS] = {"gres_check_errors", "Errors that gres check --quiet finds, by their code."},
    [CAPACITY] = {"gres_capacity", "How many of a GRES the node has."},
    [FREE] = {"gres_free", "How many of a GRES could be given out now."},
    [HELD] = {"gres_held", "How many of a GRES a user holds; a share of a GPU is its fraction."},
    [OUT_OF_SERVICE] = {"gres_out_of_service",
                        "1 for a GRES that is out of service, by its state."},
    [LOAD] = {"gres_gpu_load_ratio", "A GPU's load, from 0 to 1."},
    [MEMORY_USED] = {"gres_gpu_memory_used_bytes", "A GPU's memory that is in use."},
    [MEMORY_SIZE] = {"gres_gpu_memory_size_bytes", "A GPU's memory."},
    [MEMORY_LEASED] = {"gres_gpu_memory_leased_bytes", "A GPU's memory that grants hold."},
    [MEMORY_FREE] = {"gres_gpu_memory_free_bytes",
                     "A GPU's memory that is neither held nor in use."},
    [LARGEST_SHARE] = {"gres_gpu_largest_share_bytes",
                       "The largest --gpu-mem that a GPU has room for now."},
    [KEPT_BY] = {"gres_gpu_shares_kept_by", "1 for the way in which a GPU's shares are kept."},
    [SHARE_SIZE] = {"gres_share_size_bytes", "A lease's share of a GPU's memory."},
    [SHARE_LIMIT] = {"gres_share_limit_bytes", "That share with the overhead of a context."},
    [SHARE_USED] = {"gres_share_used_bytes", "What the lease's processes use of that GPU."},
    [ECC_ERRORS] = {"gres_gpu_ecc_errors_total",
                    "Uncorrected ECC errors of a GPU's card since its driver was loaded."},
    [GRANTS] = {"gres_grants", "Jobs and leases on the node."},
    [QUEUE] = {"gres_queue_length", "Requests that wait for a lease."},
    [LONGEST_WAIT] = {"gres_queue_longest_wait_seconds", "How long the oldest of them has waited."},
    [STRAYS] = {"gres_stray_processes", "Processes that use a GRES without a grant."},
    [SPARED] = {"gres_spared_processes",
                "Processes that are watched, as they have such a GPU open."},
    [DRIVER_SILENT] = {"gres_driver_silent", "Whether the GPU driver has stopped answering."},
    [DRIVER_DOWN] = {"gres_driver_down", "Whether no GPU can be given out for want of a driver."},
    [REFUSALS] = {"gres_refused_logins_total",
                  "Logins and cron jobs refused since the boot, by reason."},
    [ANSWER_AGE] = {"gres_scheduler_answer_age_seconds", "Time since the scheduler last answered."},
    [QUESTION_FAILED] = {"gres_scheduler_unanswered", "Whether the last question to it failed."},
};

struct sheet {
    struct pool *pool;
    struct metric metrics[N_METRICS];
};

static void put(struct sheet *sheet, int metric, double value)
{
    metric_add(sheet->pool, &sheet->metrics[metric], value, NULL);
}

/* `label` may be NULL. */
static void put_for(struct sheet *sheet, int metric, double value, const struct gres *gres,
                    const char *label, const char *text)
{
    const char *index = gres->index == NO_INDEX ? "" : pool_printf(sheet->pool, "%d", gres->index);

    metric_add(sheet->pool, &sheet->metrics[metric], value,
               (const char *[]){"name", gres->name, "index", index, "type", gres->type, label, text,
                                NULL});
}

static void add_gres(struct sheet *sheet, const struct status *status,
                     const struct occupancy *occupancy)
{
    const struct gres *gres = occupancy->gres;
    const struct outage *outage = status_outage_of(status, gres);
    const struct load *load = status_load_of(status, gres);
    struct driver_gpu card = status_card_of(status, gres);

    put_for(sheet, CAPACITY, (double)gres->count, gres, NULL, NULL);
    put_for(sheet, FREE, outage ? 0 : (double)occupancy->free, gres, NULL, NULL);
    EACH (share, occupancy->shares.at, occupancy->shares.n)
        put_for(sheet, HELD, share_count(share), gres, "user",
                status->inventory->slurm.private_jobs ? "" : share->grant->user);
    if (outage && !gres_is_shared(gres))
        put_for(sheet, OUT_OF_SERVICE, 1, gres, "state", outage_names[outage->kind]);
    if (card.file)
        put_for(sheet, ECC_ERRORS, (double)card.ecc_errors, gres, NULL, NULL);
    if (load && load->percent >= 0)
        put_for(sheet, LOAD, load->percent / 100.0, gres, NULL, NULL);
    if (load && load->memory_total) {
        put_for(sheet, MEMORY_USED, (double)load->memory_used, gres, NULL, NULL);
        put_for(sheet, MEMORY_SIZE, (double)load->memory_total, gres, NULL, NULL);
    }
}

static void add_budget(struct sheet *sheet, const struct budget *budget)
{
    const struct gres *gpu = budget->gpu;

    /* The inventory remembers the size while the driver is silent. */
    if (budget->used < 0)
        put_for(sheet, MEMORY_SIZE, (double)budget->size, gpu, NULL, NULL);
    put_for(sheet, MEMORY_LEASED, (double)budget->leased, gpu, NULL, NULL);
    put_for(sheet, MEMORY_FREE, (double)budget->free, gpu, NULL, NULL);
    put_for(sheet, LARGEST_SHARE, (double)budget->fits, gpu, NULL, NULL);
    put_for(sheet, KEPT_BY, 1, gpu, "way", way_names[budget->way]);
    EACH (share, budget->shares, budget->n_shares) {
        const char *const *labels =
            ARGV("name", gpu->name, "index", pool_printf(sheet->pool, "%d", gpu->index), "type",
                 gpu->type, "user", share->lease->user, "grant", share->lease->id, "way",
                 way_names[share->way]);
        metric_add(sheet->pool, &sheet->metrics[SHARE_SIZE], (double)share->size, labels);
        metric_add(sheet->pool, &sheet->metrics[SHARE_LIMIT], (double)share->limit, labels);
        if (share->used >= 0)
            metric_add(sheet->pool, &sheet->metrics[SHARE_USED], (double)share->used, labels);
    }
}

static void add_status(struct sheet *sheet, const struct status *status)
{
    const struct all_records *records = &status->records;
    struct shares rest;
    const struct occupancy *list = occupancy_list(sheet->pool, status->inventory, records, &rest);
    const struct budget *budgets = status_budgets(sheet->pool, status);
    int64_t longest = 0;

    EACH (occupancy, list, status->inventory->gres.n)
        add_gres(sheet, status, occupancy);
    EACH (budget, budgets, status->inventory->gres.n)
        if (budget->size)
            add_budget(sheet, budget);
    put(sheet, GRANTS, 0);
    EACH (user, records->users, records->n_users)
        put(sheet, GRANTS, user->uid == OTHER_USERS ? 0 : (double)user->n_grants);
    put(sheet, QUEUE, (double)records->n_tickets);
    EACH (ticket, records->tickets, records->n_tickets)
        longest = max_of(longest, status->now - ticket->since);
    put(sheet, LONGEST_WAIT, (double)longest);
    put(sheet, DRIVER_DOWN, status->driver_problem != NULL);
    if (status->usage_problem)
        return;
    put(sheet, STRAYS, (double)status->usage.strays.n);
    put(sheet, SPARED, (double)status->usage.spared.n);
    put(sheet, DRIVER_SILENT, status->usage.silence != NULL);
}

/* Each reason is there from the start, or an alert would miss its first increase. */
static void add_refusals(struct sheet *sheet, const struct refusals *refusals)
{
    static const char *const reasons[] = {"no_grant", "suspended",     "scheduler",
                                          "gresd",    "configuration", "confinement"};
    struct metric *metric = &sheet->metrics[REFUSALS];
    int64_t unknown = refusals->count;

    EACH (reason, reasons, ARRAY_SIZE(reasons))
        metric_add(sheet->pool, metric, 0, ARGV("reason", *reason));
    EACH (known, refusals->by_cause, refusals->n_causes) {
        metric_add(sheet->pool, metric, (double)known->count, ARGV("reason", known->cause));
        unknown -= known->count;
    }
    if (unknown > 0)
        metric_add(sheet->pool, metric, (double)unknown, ARGV("reason", "unknown"));
}

/* The other errors refuse logins, or concern only a GRES. */
static bool lets_logins_past(const struct finding *finding)
{
    static const char *const codes[] = {"not-set-up", "sshd-pam", "login-unfenced", NULL};

    return word_index(codes, finding->code) >= 0 || after_prefix(finding->code, "pam-");
}

const char *metrics_format(struct pool *pool, const struct measurements *measured)
{
    const struct scheduler_contact *contact = &measured->contact;
    struct sheet sheet = {.pool = pool};
    struct text text = {.pool = pool};
    bool enforced = !measured->audit;

    EACH (finding, measured->health.at, measured->health.n) {
        metric_add(pool, &sheet.metrics[CHECK_ERRORS], 1, ARGV("code", finding->code));
        enforced &= !lets_logins_past(finding);
    }
    put(&sheet, UP, measured->gresd_answers);
    put(&sheet, ENFORCED, enforced);
    if (measured->status)
        add_status(&sheet, measured->status);
    if (measured->refusals)
        add_refusals(&sheet, measured->refusals);
    if (contact->answered)
        put(&sheet, ANSWER_AGE,
            (double)(measured->monotonic_now - contact->answered) / USEC_PER_SEC);
    if (contact->answered || contact->failed)
        put(&sheet, QUESTION_FAILED, contact->failed > contact->answered);

    for (int i = 0; i < N_METRICS; i++) {
        sheet.metrics[i].name = descriptions[i][0];
        sheet.metrics[i].help = descriptions[i][1];
        metric_write(&text, &sheet.metrics[i]);
    }
    return text_get(&text);
}
