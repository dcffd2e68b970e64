#include "launcher/upkeep/run_meter.h"

#include "launcher/common/grants.h"
#include "launcher/records/grant_records.h"
#include "launcher/state/places.h"
#include "launcher/state/runs.h"
#include "launcher/util/cgroup_tree.h"

#define LEAST_AGE USEC_PER_SEC
#define SHORTEST_INTERVAL (2 * USEC_PER_SEC)
#define LONGEST_INTERVAL (10 * USEC_PER_SEC)
#define SHORTEST_LOAD_INTERVAL 20 /* seconds, of a grant that is no submitted run */
#define AGE_PER_INTERVAL 30
/* The driver is busy with the meter's questions for one part in this many, at most. */
#define DRIVER_REST 20

/* Monotonic; 0 unless it is a submitted run under way. Its start is in whole seconds: round up. */
static int64_t begun_at(const struct grant *lease)
{
    return KIND(lease)->supervised && !lease_is_preparing(lease) && lease->state != GRANT_ENDING
               ? grant_deadline(lease, lease->start + 1)
               : 0;
}

struct moments meter_list_runs(struct pool *pool, const struct all_records *records)
{
    struct moments begun = {0};

    EACH_GRANT (lease, records)
        if (begun_at(lease))
            *PUSH(pool, begun.at, begun.n) = begun_at(lease);
    return begun;
}

int64_t meter_due(const struct moments *begun, int64_t last)
{
    int64_t due = 0;

    EACH (at, begun->at, begun->n) {
        int64_t interval =
            min_of(max_of((last - *at) / AGE_PER_INTERVAL, SHORTEST_INTERVAL), LONGEST_INTERVAL);
        due = lower_limit(due, max_of(*at + LEAST_AGE, last + interval));
    }
    return due;
}

static bool is_runs_gpu(const struct grant *lease, const struct grant *holder,
                        const struct gres *held)
{
    return gres_is_gpu(held) && !held->withheld &&
           (holder == lease || idset_has(&lease->part, (int)(held - holder->gres)));
}

/* `own` is NULL if all of the GPU is the run's. */
static int64_t memory_on(const struct drivers *drivers, const struct driver_gpu *gpu,
                         const struct pids *own)
{
    bool is_in_use = !gpu->lists;
    int64_t sum = 0;

    EACH (context, drivers->contexts, drivers->n_contexts) {
        bool counts = !own;
        if (!streq(context->file, gpu->file))
            continue;
        EACH (pid, own ? own->at : NULL, own->n)
            counts |= *pid == context->pid;
        sum += counts ? context->memory : 0;
        is_in_use = true;
    }
    /* Some drivers tell only the whole card's figure. */
    return !own && !sum && is_in_use ? gpu->memory_used : sum;
}

struct gpu_reading meter_read_gpus(const struct drivers *drivers, const struct grant *lease,
                                   const struct grant *holder, const struct pids *own)
{
    int64_t memory = 0;
    int loads = 0, count = 0;

    EACH (held, holder->gres, holder->n_gres) {
        bool is_whole = holder == lease && !held->share && !gres_is_shared(held);
        EACH (gpu, drivers->gpus, is_runs_gpu(lease, holder, held) ? drivers->n_gpus : 0) {
            if (!strv_has(&held->files, gpu->file) || gpu->is_slice != gres_is_slice(held))
                continue;
            memory = max_of(memory, memory_on(drivers, gpu, is_whole ? NULL : own));
            loads += gpu->load < 0 ? 0 : gpu->load;
            count += gpu->load >= 0;
        }
    }
    return (struct gpu_reading){memory, count ? (loads + count / 2) / count : -1};
}

void meter_add_reading(struct run_use *use, struct gpu_reading reading, int64_t age)
{
    use->peak_gpu_memory = max_of(use->peak_gpu_memory, reading.memory);
    if (reading.load < 0 || age <= use->load_seconds)
        return;
    use->load_sum += reading.load * (age - use->load_seconds);
    use->load_seconds = age;
}

struct sample {
    struct grant *lease;
    const struct grant *holder; /* NULL if the run has no GPU */
    struct strv cgroups;
    int64_t memory;
};

static struct sample sample_memory(struct view *view, const struct holdings *holdings,
                                   const struct places *places, struct grant *lease)
{
    const struct grant *holder = lease->within ? holdings_find(holdings, lease->within) : lease;
    struct sample sample = {lease, .cgroups = places_cgroups(view->pool, places, lease->id)};

    EACH_STRING (cgroup, sample.cgroups)
        sample.memory += cgroup_memory_in_use(view->pool, *cgroup);
    EACH (held, holder ? holder->gres : NULL, holder->n_gres)
        if (is_runs_gpu(lease, holder, held))
            sample.holder = holder;
    return sample;
}

static struct gpu_reading sample_gpus(struct view *view, const struct sample *sample)
{
    const struct drivers *drivers = &view->drivers;
    struct pids own = {0};

    /* An older answer tells of the GPU's last user. */
    if (!sample->holder || drivers->silence || drivers->asked < begun_at(sample->lease))
        return (struct gpu_reading){.load = -1};
    EACH_STRING (cgroup, sample->cgroups)
        (void)pids_in_cgroup(view->pool, *cgroup, &(struct strv){0}, &own);
    return meter_read_gpus(drivers, sample->lease, sample->holder, &own);
}

static void keep_sample(struct view *view, const struct sample *sample)
{
    struct gpu_reading reading = sample_gpus(view, sample);
    struct grant lease = *sample->lease;
    AUTO_FD int lock = grant_lock(view, &lease);
    struct run_use before = lease.use;

    lease.use.peak_memory = max_of(lease.use.peak_memory, sample->memory);
    meter_add_reading(&lease.use, reading,
                      (view->drivers.asked - grant_deadline(&lease, lease.start)) / USEC_PER_SEC);
    if (lock >= 0 && memcmp(&before, &lease.use, sizeof(before)) != 0)
        (void)grant_save(view, &lease);
}

/* Anyone's answer will do. That of a slow driver serves a later sample. */
static void ask_driver(struct view *view)
{
    int64_t took = drivers_recall(view->pool, view->store.directory).took;

    view_ask_drivers(view, max_of((DRIVER_REST - 1) * took, SHORTEST_INTERVAL / 2),
                     DRIVER_PATIENCE);
}

struct moments meter_sample(struct view *view)
{
    struct sample *samples = NULL;
    struct all_records records;
    bool has_gpus = false;
    size_t count = 0;

    (void)all_records_load(&view->store, &records, &view->error);
    EACH (holdings, records.users, records.n_users) {
        struct places places = {0};
        EACH (lease, holdings->grants, holdings->n_grants) {
            if (!begun_at(lease) || monotonic_usec() < begun_at(lease) + LEAST_AGE)
                continue;
            if (!places.slice)
                (void)places_load(view, holdings->uid, &places);
            struct sample sample = sample_memory(view, holdings, &places, lease);
            *PUSH(view->pool, samples, count) = sample;
            has_gpus |= sample.holder != NULL;
        }
    }
    if (has_gpus)
        ask_driver(view);
    EACH (sample, samples, count)
        keep_sample(view, sample);
    return meter_list_runs(view->pool, &records);
}

static void note_load(struct view *view, struct grant *grant)
{
    struct gpu_reading reading = meter_read_gpus(&view->drivers, grant, grant, &(struct pids){0});
    /* A reservation that is back after a boot has a new record, and begins a new mean. */
    int64_t age = (view->drivers.asked - grant->recorded) / USEC_PER_SEC;

    if (reading.load < 0 || age < grant->use.load_seconds + SHORTEST_LOAD_INTERVAL)
        return;
    AUTO_FD int lock = grant_lock(view, grant);
    meter_add_reading(&grant->use, reading, age);
    if (lock >= 0)
        (void)grant_save(view, grant);
}

void meter_note_loads(struct view *view)
{
    struct all_records records = {0};

    if (view->drivers.n_gpus && !view->drivers.silence)
        (void)all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records)
        if (!KIND(grant)->supervised && grant->state == GRANT_ACTIVE)
            note_load(view, grant);
}
