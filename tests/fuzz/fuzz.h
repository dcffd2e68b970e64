/* What the fuzz targets share. */
#pragma once

#include <stdlib.h>

#include "launcher/inventory/inventory.h"
#include "launcher/util/fatal_pool.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

/* A failure always has words, and they are safe to print. */
static inline bool succeeded(int result, const struct error *error)
{
    require(result >= 0 || error->text[0]);
    for (const char *c = error->text; result < 0 && *c; c++)
        require((unsigned char)*c >= ' ' && *c != 0x7f);
    return result >= 0;
}

/* An input has parts, with a line of "==" between them. Past the last, each is empty. */
static inline const char *next_part(struct pool *pool, const char **rest)
{
    const char *start = *rest, *end = strstr(start, "\n==\n");

    *rest = end ? end + strlen("\n==\n") : "";
    return pool_strndup(pool, start, end ? (size_t)(end - start) : strlen(start));
}

static inline struct file file_of(const char *path, const char *text)
{
    return (struct file){.path = path, .data = text, .size = strlen(text)};
}

/* Node n1, with two sockets of four cores of two threads, and every kind of GRES. */
static inline const struct inventory *sample_node(void)
{
    static struct pool pool = {.exhausted = die_out_of_memory};
    static struct inventory node = {.node = "n1", .slurm_threads = 2, .slurm_cores = 8};
    struct conf conf = {0};
    struct error error;

    if (node.gres.n)
        return &node;
    struct file file =
        file_of("gres.conf", "Name=gpu Type=a100 File=/dev/nvidia0 Cores=0-3 Links=-1,2\n"
                             "Name=gpu Type=t4 File=/dev/nvidia1 Cores=4-7 Links=2,-1\n"
                             "Name=gpu Type=1g.5gb MultipleFiles=/dev/nvidia2,/dev/nvidia-caps/c\n"
                             "Name=shard Count=12\nName=fpga File=/dev/fpga0\nName=seat Count=4");
    require(conf_add(&pool, &file, &conf, &error) >= 0 &&
            gres_conf_parse(&pool, &conf, node.node, 0, &node.gres_conf, &error) >= 0 &&
            gres_merge(&pool, &node.gres_conf, NULL, &node.gres, &error) >= 0);
    for (int number = 0; number < 8; number++) {
        struct core *core = PUSH(&pool, node.topology.cores, node.topology.n_cores);
        core->socket = number / 4;
        idset_add(&core->cpus, number);
        idset_add(&core->cpus, number + 8);
    }
    return &node;
}

/* Each name's indexes count up, and only what has an index has files. */
static inline void check_numbering(struct gres_list list)
{
    gres_list_sort(&list);
    for (size_t i = 0; i < list.n; i++) {
        const struct gres *gres = &list.at[i];
        require(gres->count > 0 && (gres->index == NO_INDEX) == !gres->files.n);
        require(gres->n_named == gres->files.n);
        if (i && gres->index != NO_INDEX && streq(gres[-1].name, gres->name))
            require(gres[-1].index < gres->index);
    }
}
