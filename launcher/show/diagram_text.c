/* The diagram for a terminal: sockets are boxes, cores are columns, and lanes are lines. */
#include "launcher/show/diagram.h"

#define DEFAULT_WIDTH 100
#define WIDEST_CELL 4
#define FEWEST_CORES 8
#define MOST_CORES 128

struct glyphs {
    const char *top[2], *bottom[2], *side, *rule, *span[2], *bar;
    const char *marks[MARKS];
};

static const struct glyphs unicode = {
    {"┌", "┐"}, {"└", "┘"}, "│", "─", {"├", "┤"}, "━", {"", "·", "░", "*", "×"}};
static const struct glyphs ascii = {
    {"+", "+"}, {"+", "+"}, "|", "-", {"[", "]"}, "=", {"", ".", ":", "*", "-"}};

struct drawing {
    struct screen *screen;
    struct pool *pool;
    const struct diagram *diagram;
    const struct glyphs *glyphs;
    int slots_at, cores_at, right; /* columns */
    int band_size, cell;
};

static enum tint tint_of(const struct key *key)
{
    static const enum tint tints[HUES] = {CYAN, YELLOW, MAGENTA, GREEN, BLUE, RED};
    return tints[key->hue];
}

static void repeat(struct drawing *drawing, enum tint tint, const char *glyph, int count)
{
    struct text run = {.pool = drawing->pool};

    for (; count > 0; count--)
        text_add(&run, "%s", glyph);
    screen_add(drawing->screen, tint, "%s", text_get(&run));
}

static void draw_mark(struct drawing *drawing, int mark, int count)
{
    const struct key *key = mark < 0 ? NULL : &drawing->diagram->keys[mark];

    if (key)
        repeat(drawing, tint_of(key), (char[]){key->letter, '\0'}, count);
    else
        repeat(drawing, mark == MARK_SEVERAL ? BOLD : DIM, drawing->glyphs->marks[-mark], count);
}

static void draw_edge(struct drawing *drawing, const char *const corners[2], const char *title)
{
    struct screen *screen = drawing->screen;

    screen_add(screen, DIM, "%s%s", corners[0], drawing->glyphs->rule);
    if (title)
        screen_add(screen, BOLD, " %s ", title);
    repeat(drawing, DIM, drawing->glyphs->rule, drawing->right - screen->column);
    screen_line(screen, DIM, "%s", corners[1]);
}

static void start_row(struct drawing *drawing, enum tint tint, const char *label)
{
    screen_add(drawing->screen, DIM, "%s ", drawing->glyphs->side);
    screen_add(drawing->screen, tint, "%s", label);
}

static void end_row(struct drawing *drawing)
{
    screen_move(drawing->screen, drawing->right);
    screen_line(drawing->screen, DIM, "%s", drawing->glyphs->side);
}

static void move_to_cell(struct drawing *drawing, int position)
{
    screen_move(drawing->screen, drawing->cores_at + position * drawing->cell);
}

/* The last column of a cell that is wider than two parts it from the next. */
static int filled(const struct drawing *drawing, int cells)
{
    return cells * drawing->cell - (drawing->cell > 2);
}

static void draw_numa(struct drawing *drawing, const int *band, int count)
{
    const struct topology *topology = &drawing->diagram->inventory->topology;

    start_row(drawing, DIM, "NUMA node");
    for (int i = 0, run; i < count; i += run) {
        run = band_numa_run(topology, band, count, i);
        const char *number = pool_printf(drawing->pool, "%d", topology->cores[band[i]].numa);
        int spare = filled(drawing, run) - (int)strlen(number) - 2;
        move_to_cell(drawing, i);
        if (spare < 0) {
            screen_add(drawing->screen, DIM, "%.*s", filled(drawing, run),
                       spare < -2 ? "" : number);
            continue;
        }
        screen_add(drawing->screen, DIM, "%s", drawing->glyphs->span[0]);
        repeat(drawing, DIM, drawing->glyphs->rule, spare / 2);
        screen_add(drawing->screen, PLAIN, "%s", number);
        repeat(drawing, DIM, drawing->glyphs->rule, spare - spare / 2);
        screen_add(drawing->screen, DIM, "%s", drawing->glyphs->span[1]);
    }
    end_row(drawing);
}

static void draw_cores(struct drawing *drawing, const int *band, int count)
{
    int digits = (int)strlen(pool_printf(drawing->pool, "%d", band[count - 1]));
    int step = drawing->cell > digits ? 1 : drawing->cell > 1 ? 4 : 8;

    start_row(drawing, DIM, "core");
    for (int i = 0; i < count && (count - i) * drawing->cell >= digits; i += step) {
        move_to_cell(drawing, i);
        screen_add(drawing->screen, PLAIN, "%d", band[i]);
    }
    end_row(drawing);
    start_row(drawing, DIM, "used by");
    for (int i = 0; i < count; i++) {
        move_to_cell(drawing, i);
        draw_mark(drawing, drawing->diagram->marks[band[i]], filled(drawing, 1));
    }
    end_row(drawing);
}

static void draw_lane(struct drawing *drawing, const struct lane *lane, const int *band, int count)
{
    start_row(drawing, PLAIN, lane->label);
    screen_move(drawing->screen, drawing->slots_at);
    EACH (slot, lane->slots, lane->n_slots)
        draw_mark(drawing, *slot, 1);
    for (int i = 0, run; i < count; i += run + 1) {
        run = band_lane_run(lane, band, count, i);
        move_to_cell(drawing, i);
        repeat(drawing, PLAIN, drawing->glyphs->bar, filled(drawing, run));
    }
    end_row(drawing);
}

static const char *box_title(struct drawing *drawing, const struct box *box)
{
    return pool_printf(drawing->pool, "%s: %s", box->title,
                       diagram_describe_cores(drawing->pool, drawing->diagram, &box->cores));
}

static void draw_box(struct drawing *drawing, const struct box *box)
{
    const struct diagram *diagram = drawing->diagram;
    struct idset cores = box->cores;
    int band[MOST_CORES];

    draw_edge(drawing, drawing->glyphs->top, box_title(drawing, box));
    for (int count; (count = band_take(&cores, drawing->band_size, band));) {
        draw_numa(drawing, band, count);
        draw_cores(drawing, band, count);
        EACH (lane, diagram->lanes, diagram->n_lanes)
            if (band_touches(band, count, lane))
                draw_lane(drawing, lane, band, count);
        if (!idset_empty(&cores)) {
            start_row(drawing, PLAIN, "");
            end_row(drawing);
        }
    }
    draw_edge(drawing, drawing->glyphs->bottom, NULL);
}

static void draw_loose_lanes(struct drawing *drawing)
{
    bool any = false;

    EACH (lane, drawing->diagram->lanes, drawing->diagram->n_lanes) {
        if (!idset_empty(&lane->cores))
            continue;
        if (!any)
            draw_edge(drawing, drawing->glyphs->top, "Bound to no core");
        draw_lane(drawing, lane, NULL, 0);
        any = true;
    }
    if (any)
        draw_edge(drawing, drawing->glyphs->bottom, NULL);
}

static void draw_legend(struct drawing *drawing)
{
    const struct diagram *diagram = drawing->diagram;
    struct screen *screen = drawing->screen;
    struct table table = {.headings = {"KEY", "USER", "GRANT", "HOLDS"}};

    screen_add(screen, PLAIN, "%s bound cores", drawing->glyphs->bar);
    for (int i = 1; i < MARKS; i++)
        if (diagram->uses[i])
            screen_add(screen, PLAIN, "   %s %s", drawing->glyphs->marks[i], mark_meanings[i]);
    screen_end_line(screen);
    EACH_STRING (remark, diagram->remarks)
        screen_line(screen, PLAIN, "%s", *remark);
    if (diagram->n_keys)
        screen_end_line(screen);
    EACH (key, diagram->keys, diagram->n_keys) {
        struct cell *cell = table_add_row(drawing->pool, &table);
        *cell++ = (struct cell){pool_printf(drawing->pool, "%c", key->letter), tint_of(key)};
        *cell++ = (struct cell){key->grant->user, tint_of(key)};
        cell++->text = grant_name(key->grant);
        cell->text = key->holds;
    }
    screen_add_table(screen, &table);
}

static void lay_out(struct drawing *drawing)
{
    const struct diagram *diagram = drawing->diagram;
    int64_t label = max_of(diagram->widest_label, text_width("NUMA node")), title = 0;

    drawing->slots_at = (int)(2 + label + 2);
    drawing->cores_at = drawing->slots_at + diagram->most_slots + 2;

    int room =
        (drawing->screen->width ? drawing->screen->width : DEFAULT_WIDTH) - drawing->cores_at - 2;
    room = (int)min_of(max_of(room, FEWEST_CORES), MOST_CORES);
    drawing->band_size = 1;
    EACH (box, diagram->boxes, diagram->n_boxes) {
        drawing->band_size = (int)max_of(drawing->band_size, band_size(&box->cores, room));
        title = max_of(title, text_width(box_title(drawing, box)));
    }
    drawing->cell = (int)min_of(room / drawing->band_size, WIDEST_CELL);
    drawing->right =
        (int)max_of(drawing->cores_at + filled(drawing, drawing->band_size) + 1, title + 5);
}

void diagram_draw(struct screen *screen, const struct diagram *diagram)
{
    struct drawing drawing = {.screen = screen,
                              .pool = screen->text.pool,
                              .diagram = diagram,
                              .glyphs = screen->unicode ? &unicode : &ascii};

    lay_out(&drawing);
    screen_add(screen, BOLD, "%s", diagram->inventory->node);
    screen_line(screen, PLAIN, ": %s", diagram->size);
    screen_line(screen, PLAIN, "%s", diagram->summary);
    screen_end_line(screen);
    EACH (box, diagram->boxes, diagram->n_boxes)
        draw_box(&drawing, box);
    draw_loose_lanes(&drawing);
    draw_legend(&drawing);
}
