#include "pam_gres/base/patience.h"

#include "pam_gres/base/file.h"

#define LOOK_INTERVAL USEC_PER_SEC
#define SHORTEST_PAUSE 1000
#define LONGEST_PAUSE 250000

struct patience patience_start(const char *cgroup, int64_t longest_usec)
{
    int64_t now = monotonic_usec();
    return (struct patience){cgroup, now, now + longest_usec, now, now, 0};
}

static void look(struct patience *patience, int64_t now)
{
    AUTO_POOL struct pool pool = {0};
    const char *times = file_value(&pool, CGROUP_ROOT "%s/cpu.stat", patience->cgroup);
    uint32_t usage = times ? hash_text(0, times) : patience->usage;

    if (patience->usage && usage != patience->usage)
        patience->progressed = now;
    patience->usage = usage;
    patience->looked = now;
}

int64_t patience_left(struct patience *patience)
{
    int64_t now = monotonic_usec(), end = patience->limit;

    if (patience->cgroup && now >= patience->looked + LOOK_INTERVAL)
        look(patience, now);
    if (patience->cgroup)
        end = min_of(end, patience->progressed + LONGEST_SILENCE);
    return min_of(max_of(end - now, 0), LOOK_INTERVAL);
}

bool patience_pause(struct patience *patience)
{
    int64_t pause = SHORTEST_PAUSE + (monotonic_usec() - patience->began) / 16;

    if (!patience_left(patience))
        return false;
    (void)usleep((useconds_t)min_of(pause, LONGEST_PAUSE));
    return true;
}
