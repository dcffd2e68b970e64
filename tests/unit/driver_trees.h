/* Makes /proc and /sys trees below "root", in the shapes that the drivers publish. */
#pragma once

#include "launcher/inventory/drivers.h"

#define TOPOLOGY "pack:2 core:4 pu:2(indexes=2*8:1*2)"
#define SOCKET_0 "0-3,8-11"
#define SOCKET_1 "4-7,12-15"
#define NVIDIA "root/proc/driver/nvidia"

const char *pci_device(const char *pci, const char *vendor, const char *cpus);
void drm_node(const char *device, const char *name);
void drm_nodes(const char *device, int card);
const char *nvidia_gpu(const char *pci, int minor, const char *cpus, const char *more);
void mig_instance(int minor, int gi, int ci);
void kfd_node(int node, int minor, int location, int unique);
/* `devices` is the stand-in NVML's list. The file "no-nvml" takes the library away. */
struct drivers ask_stand_in(const char *devices, struct drivers last);
