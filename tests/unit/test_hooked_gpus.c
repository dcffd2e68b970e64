/* Telling the devices that a container has behind systemd's back. */
#include <sys/sysmacros.h>

#include "launcher/admin/hooked_gpus.h"
#include "tests/unit/support.h"

TEST(only_files_that_are_mounted_one_by_one_count)
{
    const char *mountinfo =
        "70 60 0:5 / /dev rw,nosuid - devtmpfs udev rw\n"
        "71 60 8:1 /usr/bin/nvidia-smi /usr/bin/nvidia-smi ro - ext4 /dev/sda1 rw\n"
        "72 70 0:5 /nvidiactl /dev/nvidiactl ro,nosuid master:2 - devtmpfs udev rw\n"
        "73 70 0:5 /nvidia-caps/nvidia-cap21 /dev/nvidia-caps/nvidia-cap21 ro - devtmpfs udev rw\n"
        "74 60 0:5 /dev/nvidia1 /mnt/dev/nvidia1 ro - devtmpfs udev rw\n"
        "75 70\n";
    struct strv paths = nvidia_mounts(scratch, mountinfo);

    expect(strv_join(scratch, &paths, " "), "/dev/nvidiactl /dev/nvidia-caps/nvidia-cap21");
    assert_int_equal(nvidia_mounts(scratch, NULL).n, 0);
}

static const char *verdict(const char *properties)
{
    return unit_allows_device(scratch, properties, "/dev/nvidia2", makedev(195, 2)) ? "yes" : "no";
}

TEST(a_device_is_found_in_each_spelling)
{
#define STRICT "DevicePolicy=strict\nDeviceAllow=char-* m\nDeviceAllow=/dev/char/1:3 rwm\n"
    static const struct example examples[] = {
        {STRICT, "no"},
        {STRICT "DeviceAllow=/dev/char/195:2 rwm\n", "yes"},
        {STRICT "DeviceAllow=/dev/char/195:25 rwm\n", "no"},
        {STRICT "DeviceAllow=/dev/nvidia2 rw\n", "yes"},
        {STRICT "DeviceAllow=char-195 rw\n", "yes"},
        {STRICT "DeviceAllow=char-* rwm\n", "yes"},
        {"DevicePolicy=strict\n", "no"},
        {"DevicePolicy=auto\n", "yes"},
        {"DevicePolicy=auto\nDeviceAllow=\n", "yes"},
        {"DevicePolicy=auto\nDeviceAllow=char-pts rw\n", "no"},
    };

    expect_each(verdict, examples);
}
