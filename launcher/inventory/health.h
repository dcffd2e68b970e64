/* What NVIDIA's driver says of a card's health, and what follows from it. Pure. */
#pragma once

#include "launcher/inventory/drivers.h"

#define NEEDS_RESET "it needs a reset; once it is idle, run nvidia-smi --gpu-reset"

/* The numbers are those of nvml.h. What a card or its driver does not tell is 0. */
struct health {
    bool reset_required; /* a call has failed for that reason */
    unsigned recovery_action;
    unsigned remap_failed, remap_pending, retirement_pending;
    unsigned fabric_state, fabric_status;
    unsigned long long ecc_errors;
};

/* Sets the card's sickness, signs and count of errors. */
void health_judge(struct pool *pool, const struct health *health, struct driver_gpu *gpu);
