/* GPUs' budgets for people. */
#pragma once

#include "launcher/show/gpu_budget.h"
#include "launcher/show/screen.h"

/* As format_size(), but "0" for none, and "?" for the -1 of a figure that is not known. */
const char *format_figure(struct pool *pool, int64_t bytes);

/* A bar and the figures of each GPU whose size is known, and then the shares. */
void budgets_draw(struct screen *screen, const struct budget *budgets, size_t count, uid_t viewer);
