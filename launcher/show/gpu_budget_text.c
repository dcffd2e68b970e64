#include "launcher/show/gpu_budget_text.h"

#include <inttypes.h>

#include "pam_gres/base/quantity.h"

#define BAR_CELLS 20

enum { USED, LEASED, OUTSIDE, FREE, PARTS };

static const char *const glyphs[2][PARTS] = {{"#", "=", "!", "."}, {"█", "▒", "!", "·"}};

const char *format_figure(struct pool *pool, int64_t bytes)
{
    return bytes < 0 ? "?" : bytes >> 20 ? format_size(pool, bytes >> 20 << 20) : "0";
}

/* Rounded down, to what --gpu-mem takes. */
static const char *format_fit(struct pool *pool, int64_t bytes)
{
    return bytes >> 30 ? pool_printf(pool, "%" PRId64 "G", bytes >> 30)
           : bytes     ? format_size(pool, bytes)
                       : "-";
}

/* Each part that there is gets a cell, so that no GPU looks emptier or fuller than it is. */
static void deal_cells(const int64_t *bytes, int *cells)
{
    for (int dealt = 0; dealt < BAR_CELLS; dealt++) {
        int next = FREE;
        double most = 0;
        for (int part = 0; part < PARTS; part++) {
            double claim = (double)bytes[part] / (cells[part] ? cells[part] + 0.5 : 1e-9);
            next = claim > most ? part : next;
            most = claim > most ? claim : most;
        }
        cells[next]++;
    }
}

static const char *bar_of(struct screen *screen, const struct budget *budget, bool *shown)
{
    int64_t used = min_of(max_of(budget->used - budget->outside, 0), budget->leased);
    /* What is used outside the leases can have taken memory that they were promised. */
    int64_t unused = min_of(budget->leased, budget->usable - budget->outside) - used;
    int64_t bytes[PARTS] = {used, max_of(unused, 0), budget->outside, budget->free};
    struct text bar = {.pool = screen->text.pool};
    int cells[PARTS] = {0};

    deal_cells(bytes, cells);
    for (int part = 0; part < PARTS; part++) {
        shown[part] |= cells[part] > 0;
        while (cells[part]--)
            text_add(&bar, "%s", glyphs[screen->unicode][part]);
    }
    return pool_printf(bar.pool, "[%s]", text_get(&bar));
}

static void draw_legend(struct screen *screen, const bool *shown)
{
    static const char *const meanings[PARTS] = {"used", "leased, not used", "used, not leased",
                                                "free"};

    for (int part = 0; part < PARTS; part++)
        if (shown[part])
            screen_add(screen, DIM, "%s%s %s", screen->column ? "   " : "",
                       glyphs[screen->unicode][part], meanings[part]);
    screen_end_line(screen);
}

static void add_shares(struct pool *pool, const struct budget *budget, uid_t viewer,
                       struct table *table)
{
    EACH (share, budget->shares, budget->n_shares) {
        struct cell *cell = table_add_row(pool, table);
        cell++->text = gres_label(pool, budget->gpu);
        *cell++ = (struct cell){share->lease->user, share->lease->uid == viewer ? CYAN : PLAIN};
        cell++->text = share->lease->id;
        cell++->text = format_figure(pool, share->size);
        cell++->text = format_figure(pool, share->limit);
        *cell++ = (struct cell){format_figure(pool, share->used), share->over ? RED : PLAIN};
        *cell++ = (struct cell){way_names[share->way], share->way == budget->way ? PLAIN : YELLOW};
        if (share->over)
            *cell =
                (struct cell){pool_printf(pool, "%s over", format_size(pool, share->over)), RED};
    }
}

void budgets_draw(struct screen *screen, const struct budget *budgets, size_t count, uid_t viewer)
{
    struct table gpus = {
        .headings = {"GRES", "MEMORY", ">SIZE", ">LEASED", ">USED", ">FREE", ">FITS", "KEPT BY"}};
    struct table shares = {
        .headings = {"GRES", "HOLDER", "GRANT", ">SHARE", ">LIMIT", ">USED", "KEPT BY", "NOTE"}};
    struct pool *pool = screen->text.pool;
    bool shown[PARTS] = {0};

    EACH (budget, budgets, count) {
        if (!budget->size)
            continue;
        struct cell *cell = table_add_row(pool, &gpus);
        cell++->text = gres_label(pool, budget->gpu);
        *cell++ = (struct cell){bar_of(screen, budget, shown), budget->outside  ? RED
                                                               : budget->leased ? YELLOW
                                                                                : GREEN};
        cell++->text = format_figure(pool, budget->size);
        cell++->text = format_figure(pool, budget->leased);
        cell++->text = format_figure(pool, budget->used);
        cell++->text = format_figure(pool, budget->free);
        cell++->text = budget->way == WAY_SCHEDULER ? NULL : format_fit(pool, budget->fits);
        cell->text = way_names[budget->way];
        add_shares(pool, budget, viewer, &shares);
    }
    screen_add_section(screen, "GPU memory", &gpus);
    if (gpus.n_rows)
        draw_legend(screen, shown);
    screen_add_section(screen, "Shares", &shares);
}
