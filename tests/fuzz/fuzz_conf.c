/* The lexer, gres.conf and slurm.conf. Parts: gres.conf, slurm.conf, and a file named "more". */
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"

static const char *more;

/* Replaces libc's, so that an Include reads the input and no file of this machine. */
int open(const char *path, int flags, ...)
{
    (void)flags;
    if (!ends_with(path, "/more")) {
        errno = ENOENT;
        return -1;
    }
    int fd = memfd_create("more", MFD_CLOEXEC);
    require(pwrite(fd, more, strlen(more), 0) == (ssize_t)strlen(more));
    return fd;
}

static bool read_lines(struct pool *pool, const char *text, struct conf *conf)
{
    struct file file = file_of("conf", text);
    struct error error = {0};

    *conf = (struct conf){.directory = "etc"};
    return succeeded(conf_add(pool, &file, conf, &error), &error);
}

static void merge(struct pool *pool, const struct gres_conf *conf, const struct slurm_conf *slurm)
{
    struct inventory inventory = *sample_node();
    struct error error = {0};

    if (!succeeded(gres_merge(pool, conf, slurm, &inventory.gres, &error), &error))
        return;
    check_numbering(inventory.gres);
    require(inventory_summary(pool, &inventory, true) != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    const char *rest = pool_strndup(&pool, (const char *)data, size);
    const char *gres_text = next_part(&pool, &rest), *slurm_text = next_part(&pool, &rest);
    struct gres_conf gres;
    struct slurm_conf slurm = {0};
    struct error error = {0};
    struct conf conf;

    more = next_part(&pool, &rest);
    bool has_slurm =
        read_lines(&pool, slurm_text, &conf) &&
        succeeded(slurm_conf_find_node(&pool, &conf, "n1", true, &slurm.node, &error), &error);
    /* A host that has no line is tried as a dynamic node. */
    slurm.dynamic_line = slurm.node ? NULL : more;
    slurm.node = or_else(slurm.node, "n1");
    has_slurm = has_slurm && succeeded(slurm_conf_parse(&pool, &conf, &slurm, &error), &error);
    require(slurm_conf_geometry(&slurm).sockets > 0);
    if (!read_lines(&pool, gres_text, &conf) ||
        !succeeded(gres_conf_parse(&pool, &conf, "n1", size % 2 ? 2411 : 0, &gres, &error), &error))
        return 0;
    merge(&pool, &gres, NULL);
    if (has_slurm)
        merge(&pool, &gres, &slurm);
    return 0;
}
