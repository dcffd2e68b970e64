/* Holds what our code learns from NVML against what nvidia-smi prints. */
#include "tests/hardware/hardware.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/inventory/nvidia.h"
#include "launcher/inventory/nvml.h"

#define MIB (1 << 20)
#define LOAD_TOLERANCE 15   /* percent */
#define MEMORY_TOLERANCE 64 /* MiB */
#define READINGS 5          /* the load of a busy GPU moves between two */

enum { UUID, PCI, NAME, MIG, LOAD, USED, TOTAL, N_COLUMNS };

struct drivers ask_nvml(struct pool *pool)
{
    struct drivers drivers = {0};

    nvidia_query(pool, &(struct nvidia_source){"", NVML_LIBRARY, NULL}, &(struct drivers){0},
                 &drivers);
    return drivers;
}

struct strv ask_smi(struct pool *pool, const char *arguments)
{
    /* NOLINTNEXTLINE(cert-env33-c): the arguments are constants */
    FILE *output = popen(pool_printf(pool, "timeout 60 nvidia-smi %s", arguments), "re");
    struct text text = {.pool = pool};
    char line[1024];

    while (output && fgets(line, sizeof(line), output))
        text_add(&text, "%s", line);
    return split(pool, output && pclose(output) == 0 ? text_get(&text) : "", "\n");
}

static struct strv columns_of(struct pool *pool, const char *line)
{
    struct strv columns = split(pool, line, ",");

    EACH_STRING (column, columns)
        *column += strspn(*column, " ");
    return columns;
}

/* -1 for "[N/A]". */
static int64_t number_of(const char *text)
{
    return *text >= '0' && *text <= '9' ? strtoll(text, NULL, 10) : -1;
}

static struct strv smi_gpus(struct pool *pool)
{
    return ask_smi(pool, "--query-gpu=uuid,pci.bus_id,name,mig.mode.current,utilization.gpu,"
                         "memory.used,memory.total --format=csv,noheader,nounits");
}

static struct driver_gpu find_uuid(const struct drivers *drivers, const char *uuid)
{
    EACH (gpu, drivers->gpus, drivers->n_gpus)
        if (streq(gpu->uuid, uuid))
            return *gpu;
    return (struct driver_gpu){.pci = "", .name = "", .load = -1};
}

static void compare_load(struct pool *pool, size_t position)
{
    struct driver_gpu gpu;
    struct strv smi;
    bool agree = false;

    for (int reading = 0; !agree && reading < READINGS; reading++) {
        struct drivers drivers = ask_nvml(pool);
        struct strv lines = smi_gpus(pool);
        smi = columns_of(pool, position < lines.n ? lines.at[position] : "");
        if (smi.n != N_COLUMNS) {
            verdict(false, "nvidia-smi no longer describes GPU %zu", position);
            return;
        }
        gpu = find_uuid(&drivers, smi.at[UUID]);
        agree = (gpu.load < 0) == (number_of(smi.at[LOAD]) < 0) &&
                llabs(gpu.load - number_of(smi.at[LOAD])) <= LOAD_TOLERANCE &&
                (number_of(smi.at[TOTAL]) < 0 ||
                 (llabs(gpu.memory_used / MIB - number_of(smi.at[USED])) <= MEMORY_TOLERANCE &&
                  llabs(gpu.memory_total / MIB - number_of(smi.at[TOTAL])) <= 1));
    }
    verdict(agree, "%s has load %d and %d of %d MiB; nvidia-smi: %s, %s of %s", smi.at[UUID],
            gpu.load, (int)(gpu.memory_used / MIB), (int)(gpu.memory_total / MIB), smi.at[LOAD],
            smi.at[USED], smi.at[TOTAL]);
}

static bool is_discovered(const struct discovery *discovery, const char *uuid)
{
    EACH (gpu, discovery->gpus.at, discovery->gpus.n)
        if (streq(gpu->uuid, uuid))
            return true;
    return false;
}

void compare_devices(const struct discovery *discovery)
{
    struct pool *pool = discovery->pool;
    struct strv lines = smi_gpus(pool), listing = ask_smi(pool, "-L"), theirs = {0};

    verdict(lines.n, "nvidia-smi describes %zu GPUs", lines.n);
    EACH_STRING (line, lines) {
        struct strv smi = columns_of(pool, *line);
        if (smi.n != N_COLUMNS) {
            verdict(false, "nvidia-smi's line has other columns: %s", *line);
            continue;
        }
        struct driver_gpu gpu = find_uuid(&discovery->drivers, smi.at[UUID]);
        /* nvidia-smi gives the domain eight digits. */
        verdict(gpu.file && gpu.pci && strcasestr(smi.at[PCI], gpu.pci) &&
                    streq(gpu.name, smi.at[NAME]) &&
                    gpu.mig_enabled == streq(smi.at[MIG], "Enabled") && !gpu.lost,
                "%s is %s at %s, MIG %d; nvidia-smi: %s", or_else(gpu.file, "no file"),
                or_else(gpu.name, "?"), or_else(gpu.pci, "?"), gpu.mig_enabled, *line);
        if (!streq(smi.at[MIG], "Enabled"))
            strv_add(pool, &theirs, smi.at[UUID]);
        compare_load(pool, (size_t)(line - lines.at));
    }
    EACH_STRING (line, listing) {
        const char *uuid = strstr(*line, "UUID: MIG-");
        if (uuid)
            strv_add(pool, &theirs, split(pool, uuid, " )").at[1]);
    }
    EACH_STRING (uuid, theirs)
        verdict(is_discovered(discovery, *uuid), "discovery has %s", *uuid);
    EACH (gpu, discovery->gpus.at, discovery->gpus.n)
        if (is_reachable(discovery, gpu))
            verdict(strv_has(&theirs, gpu->uuid), "nvidia-smi has gpu %d, %s", gpu->index,
                    gpu->type);
}

size_t count_contexts(const struct drivers *drivers, const struct gres *gpu)
{
    size_t count = 0;

    EACH (context, drivers->contexts, drivers->n_contexts)
        count += strv_has(&gpu->files, context->file) && !context->only_draws;
    return count;
}

/* In a pid namespace, some drivers give the host's pids, and some list nothing. */
void compare_processes(struct pool *pool, const struct gres *gpu, pid_t pid, size_t before)
{
    struct drivers drivers = ask_nvml(pool);
    struct strv lines =
        ask_smi(pool, "--query-compute-apps=pid,used_memory --format=csv,noheader,nounits");
    struct stat own;
    bool in_container = stat("/proc/self/ns/pid", &own) == 0 && own.st_ino != FIRST_PID_NAMESPACE;

    EACH_STRING (line, lines) {
        struct strv smi = columns_of(pool, *line);
        bool found = false;
        EACH (context, drivers.contexts, smi.n == 2 ? drivers.n_contexts : 0)
            found |= context->pid == number_of(smi.at[0]) &&
                     llabs(context->memory / MIB - number_of(smi.at[1])) <= MEMORY_TOLERANCE;
        verdict(found, "our list has nvidia-smi's process and MiB: %s", *line);
    }
    if (in_container)
        printf("note in this pid namespace the list went from %zu to %zu entries\n", before,
               count_contexts(&drivers, gpu));
    else
        verdict(lines.n && drivers_show_context(&drivers, pid, &gpu->files) &&
                    drivers_know_users(&drivers, gpu),
                "both lists have the program, process %d", pid);
}
