// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The memory of the node's four NVIDIA GPUs, as regions of the dmem controller. Writing
 * "MINOR BYTES" to /dev/vidmem charges the writer's cgroup until the file is closed. That fails
 * with EAGAIN at a cgroup's limit, and with ENOMEM when the GPU is full.
 */
#include <linux/cgroup_dmem.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#define CAPACITY (80LL << 30)

static struct gpu {
    struct dmem_cgroup_region *region;
    atomic64_t used;
} gpus[4];

struct charge {
    struct gpu *gpu;
    struct dmem_cgroup_pool_state *pool;
    u64 bytes;
};

static int take(struct charge *charge, struct gpu *gpu, u64 bytes)
{
    int result = dmem_cgroup_try_charge(gpu->region, bytes, &charge->pool, NULL);

    if (result)
        return result;
    /* The controller leaves the capacity to the driver. */
    if (atomic64_add_return(bytes, &gpu->used) > CAPACITY) {
        atomic64_sub(bytes, &gpu->used);
        dmem_cgroup_uncharge(charge->pool, bytes);
        return -ENOMEM;
    }
    charge->gpu = gpu;
    charge->bytes = bytes;
    return 0;
}

static int vidmem_open(struct inode *inode, struct file *file)
{
    file->private_data = kzalloc(sizeof(struct charge), GFP_KERNEL);
    return file->private_data ? 0 : -ENOMEM;
}

static ssize_t vidmem_write(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
    struct charge *charge = file->private_data;
    char text[32] = "";
    unsigned int minor;
    u64 bytes;

    if (charge->gpu)
        return -EBUSY;
    if (size >= sizeof(text) || copy_from_user(text, from, size) ||
        sscanf(text, "%u %llu", &minor, &bytes) != 2 || minor >= ARRAY_SIZE(gpus))
        return -EINVAL;
    return take(charge, &gpus[minor], bytes) ?: (ssize_t)size;
}

static int vidmem_release(struct inode *inode, struct file *file)
{
    struct charge *charge = file->private_data;

    if (charge->gpu) {
        atomic64_sub(charge->bytes, &charge->gpu->used);
        dmem_cgroup_uncharge(charge->pool, charge->bytes);
    }
    kfree(charge);
    return 0;
}

static const struct file_operations operations = {
    .owner = THIS_MODULE,
    .open = vidmem_open,
    .write = vidmem_write,
    .release = vidmem_release,
};

static struct miscdevice device = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "vidmem",
    .fops = &operations,
    .mode = 0666,
};

static int __init vidmem_init(void)
{
    const struct dmem_cgroup_init init = {.size = CAPACITY};

    for (unsigned int minor = 0; minor < ARRAY_SIZE(gpus); minor++) {
        gpus[minor].region =
            dmem_cgroup_register_region(&init, "nvidia/0000:%02x:00/vidmem", minor + 1);
        if (IS_ERR(gpus[minor].region))
            return PTR_ERR(gpus[minor].region);
    }
    return misc_register(&device);
}
module_init(vidmem_init);

MODULE_DESCRIPTION("GPU memory for the tests of pam_gres");
MODULE_LICENSE("Dual MIT/GPL");
