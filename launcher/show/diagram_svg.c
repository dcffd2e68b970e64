/* The diagram as a picture. Lengths are in pixels. */
#include "launcher/show/diagram.h"
#include "launcher/show/html.h"
#include "launcher/util/fatal_pool.h"

#define MOST_CORES 64
#define CORES_WIDTH 832
#define WIDEST_CELL 52
#define MARGIN 16
#define ROW 22
#define SLOT 18
#define CHARACTER 8 /* a little more than one of the font takes */

struct picture {
    struct text body;
    struct pool *pool;
    const struct diagram *diagram;
    int slots_at, cores_at, right;
    int band_size, cell;
    int y, width;
};

static const char style[] =
    "text{font:13px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1f2328}"
    ".title{font-weight:bold}.dim{fill:#59636e}.small{font-size:10px;fill:#59636e}"
    ".mark{font-size:11px;font-weight:bold;fill:#fff;text-anchor:middle}"
    ".numa{font-size:11px;text-anchor:middle}";

static void add_text(struct picture *picture, int x, const char *class, const char *text)
{
    const char *printable = printable_copy(picture->pool, text);

    text_add(&picture->body, "<text x=\"%d\" y=\"%d\"", x, picture->y + 14);
    html_add(&picture->body, " class=\"", class, "\"");
    html_add(&picture->body, ">", printable, "</text>\n");
    picture->width = (int)max_of(picture->width, x + text_width(printable) * CHARACTER);
}

static void add_box(struct picture *picture, int x, int width, int height, const char *fill)
{
    text_add(&picture->body,
             "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\" fill=\"%s\"/>\n", x,
             picture->y + (ROW - 2 - height) / 2, width, height, fill);
}

static void add_mark(struct picture *picture, int x, int width, int mark)
{
    static const char *const hues[HUES] = {"#0969da", "#bc4c00", "#8250df",
                                           "#1a7f37", "#bf3989", "#9a6700"};
    static const char *const greys[MARKS] = {NULL, "#dde2e8", "#a5dfd8", "#424a53", "#8c959f"};
    const struct key *key = mark < 0 ? NULL : &picture->diagram->keys[mark];

    add_box(picture, x, width - 1, SLOT, key ? hues[key->hue] : greys[-mark]);
    if (key || mark <= MARK_SEVERAL)
        add_text(picture, x + (width - 1) / 2, "mark",
                 key                  ? (char[]){key->letter, '\0'}
                 : mark == MARK_RIVAL ? "×"
                                      : "*");
}

static int cell_at(const struct picture *picture, int position)
{
    return picture->cores_at + position * picture->cell;
}

static void add_cores(struct picture *picture, const int *band, int count)
{
    const struct topology *topology = &picture->diagram->inventory->topology;

    add_text(picture, 2 * MARGIN, "dim", "NUMA node");
    for (int i = 0, run; i < count; i += run) {
        run = band_numa_run(topology, band, count, i);
        add_box(picture, cell_at(picture, i), run * picture->cell - 1, SLOT, "#ddf4ff");
        add_text(picture, cell_at(picture, i) + run * picture->cell / 2, "numa",
                 pool_printf(picture->pool, "%d", topology->cores[band[i]].numa));
    }
    picture->y += ROW - 4;
    for (int i = 0; i < count; i += picture->cell >= 3 * CHARACTER ? 1 : 4)
        add_text(picture, cell_at(picture, i), "small", pool_printf(picture->pool, "%d", band[i]));
    picture->y += ROW - 4;
    add_text(picture, 2 * MARGIN, "dim", "cores");
    for (int i = 0; i < count; i++)
        add_mark(picture, cell_at(picture, i), picture->cell, picture->diagram->marks[band[i]]);
    picture->y += ROW;
}

static void add_lane(struct picture *picture, const struct lane *lane, const int *band, int count)
{
    add_text(picture, 2 * MARGIN, NULL, lane->label);
    for (int i = 0; i < lane->n_slots; i++)
        add_mark(picture, picture->slots_at + i * SLOT, SLOT, lane->slots[i]);
    for (int i = 0, run; i < count; i += run + 1) {
        run = band_lane_run(lane, band, count, i);
        if (run)
            add_box(picture, cell_at(picture, i), run * picture->cell - 1, 6, "#59636e");
    }
    picture->y += ROW;
}

/* Returns the frame's top, for close_frame(). */
static int open_frame(struct picture *picture, const char *title, const char *detail)
{
    int top = picture->y;

    picture->y += MARGIN / 2;
    add_text(picture, 2 * MARGIN, "title", title);
    if (detail)
        add_text(picture, 2 * MARGIN + (text_width(title) + 2) * CHARACTER, "dim", detail);
    picture->y += ROW + 4;
    return top;
}

static void close_frame(struct picture *picture, int top)
{
    picture->y += MARGIN / 2;
    text_add(&picture->body,
             "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"6\" fill=\"none\" "
             "stroke=\"#afb8c1\"/>\n",
             MARGIN, top, picture->right - MARGIN, picture->y - top);
    picture->y += MARGIN * 3 / 4;
}

static void add_sockets(struct picture *picture, const struct box *box)
{
    const struct diagram *diagram = picture->diagram;
    struct idset cores = box->cores;
    int band[MOST_CORES];

    int top =
        open_frame(picture, box->title, diagram_describe_cores(picture->pool, diagram, &cores));
    for (int count; (count = band_take(&cores, picture->band_size, band));) {
        add_cores(picture, band, count);
        EACH (lane, diagram->lanes, diagram->n_lanes)
            if (band_touches(band, count, lane))
                add_lane(picture, lane, band, count);
        picture->y += idset_empty(&cores) ? 0 : MARGIN / 2;
    }
    close_frame(picture, top);
}

static void add_loose_lanes(struct picture *picture)
{
    int top = 0;

    EACH (lane, picture->diagram->lanes, picture->diagram->n_lanes) {
        if (!idset_empty(&lane->cores))
            continue;
        top = top ? top : open_frame(picture, "Bound to no core", NULL);
        add_lane(picture, lane, NULL, 0);
    }
    if (top)
        close_frame(picture, top);
}

static void add_line(struct picture *picture, int x, const char *class, const char *text)
{
    add_text(picture, x, class, text);
    picture->y += ROW;
}

static void add_legend(struct picture *picture)
{
    const struct diagram *diagram = picture->diagram;
    struct pool *pool = picture->pool;
    int x = MARGIN;

    add_box(picture, x, SLOT - 1, 6, "#59636e");
    add_text(picture, x + ROW + 2, "dim", "bound cores");
    x += 2 * ROW + text_width("bound cores") * CHARACTER;
    for (int mark = MARK_FREE; mark >= MARK_RIVAL; mark--) {
        if (!diagram->uses[-mark])
            continue;
        add_mark(picture, x, SLOT, mark);
        add_text(picture, x + ROW + 2, "dim", mark_meanings[-mark]);
        x += 2 * ROW + text_width(mark_meanings[-mark]) * CHARACTER;
    }
    picture->y += ROW;
    EACH_STRING (remark, diagram->remarks)
        add_line(picture, MARGIN, "dim", *remark);
    picture->y += diagram->n_keys ? MARGIN / 2 : 0;
    for (int mark = 0; (size_t)mark < diagram->n_keys; mark++) {
        const struct grant *grant = diagram->keys[mark].grant;
        add_mark(picture, MARGIN, SLOT, mark);
        add_line(picture, MARGIN + ROW + 2, NULL,
                 pool_printf(pool, "%s, %s %s: %s", grant->user, grant_noun(grant),
                             grant_name(grant), diagram->keys[mark].holds));
    }
}

static void lay_out(struct picture *picture)
{
    const struct diagram *diagram = picture->diagram;
    int64_t label = max_of(diagram->widest_label, text_width("NUMA node")), title = 0;

    picture->band_size = 1;
    EACH (box, diagram->boxes, diagram->n_boxes) {
        picture->band_size = (int)max_of(picture->band_size, band_size(&box->cores, MOST_CORES));
        title = max_of(title,
                       text_width(box->title) + 3 +
                           text_width(diagram_describe_cores(picture->pool, diagram, &box->cores)));
    }
    picture->cell = (int)min_of(CORES_WIDTH / picture->band_size, WIDEST_CELL);
    picture->slots_at = 2 * MARGIN + (int)(label + 1) * CHARACTER;
    picture->cores_at = picture->slots_at + diagram->most_slots * SLOT + MARGIN;
    picture->right = MARGIN + (int)max_of(cell_at(picture, picture->band_size),
                                          2 * MARGIN + (int)title * CHARACTER);
    picture->width = picture->right;
}

const char *diagram_svg(struct pool *pool, const struct diagram *diagram)
{
    struct picture picture = {
        .body = {.pool = pool}, .pool = pool, .diagram = diagram, .y = MARGIN};

    lay_out(&picture);
    add_line(&picture, MARGIN, "title",
             pool_printf(pool, "%s: %s", diagram->inventory->node, diagram->size));
    add_line(&picture, MARGIN, NULL, diagram->summary);
    picture.y += MARGIN / 2;
    EACH (box, diagram->boxes, diagram->n_boxes)
        add_sockets(&picture, box);
    add_loose_lanes(&picture);
    add_legend(&picture);

    int width = picture.width + MARGIN, height = picture.y + MARGIN;
    return pool_printf(
        pool,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
        "%d\">\n"
        "<style>%s</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" rx=\"6\" fill=\"#fff\"/>\n%s</svg>\n",
        width, height, width, height, style, text_get(&picture.body));
}
