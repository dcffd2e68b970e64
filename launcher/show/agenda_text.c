#include "launcher/show/agenda_text.h"

#include "launcher/util/fatal_pool.h"
#include "launcher/util/moment.h"

#define WIDTH 80
#define LABEL_WIDTH 8
#define DAYS_IN_A_ROW 3
#define HOURS 24
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWYZabcdefghijklmnopqrstuvwyz"

struct chart {
    struct screen *screen;
    const struct agenda *agenda;
    uid_t viewer;
};

/* With more items than letters they repeat, far apart in time. */
static int mark_of(const struct agenda *agenda, const struct item *item)
{
    return item->kind == ITEM_MAINTENANCE ? '#'
           : item->yields                 ? '~'
           : item->seats.n ? LETTERS[(size_t)(item - agenda->items) % strlen(LETTERS)]
                           : '!';
}

static enum tint tint_of(const struct chart *chart, const struct item *item)
{
    return item->kind == ITEM_MAINTENANCE ? RED
           : item->uid == chart->viewer   ? CYAN
           : item->kind == ITEM_BOOKING   ? YELLOW
                                          : PLAIN;
}

/* A lease that runs on into the maintenance is what an admin has to see. */
static int rank_of(const struct item *item)
{
    return item->yields                     ? 0
           : item->kind == ITEM_BOOKING     ? 1
           : item->kind == ITEM_MAINTENANCE ? 2
                                            : 3;
}

/* An hour shows what is in any part of it, so a dot is free throughout. */
static void draw_hour(const struct chart *chart, size_t position, int64_t begin, int64_t end)
{
    const struct agenda *agenda = chart->agenda;
    bool is_closed = agenda->timetable->idle.closed[position];
    const struct item *shown = NULL;
    int holders = 0;

    begin = max_of(begin, agenda->timetable->now);
    EACH (item, agenda->items, agenda->n_items) {
        if (item->begin >= end || (item->end && item->end <= begin) ||
            (item->kind != ITEM_MAINTENANCE && !item_is_on(agenda, item, position)))
            continue;
        holders += item->kind != ITEM_MAINTENANCE && !item->yields;
        shown = shown && rank_of(shown) >= rank_of(item) ? shown : item;
    }
    if (begin >= end)
        screen_add(chart->screen, PLAIN, " ");
    else if (shown)
        screen_add(chart->screen, tint_of(chart, shown), "%c",
                   holders > 1 && shown->kind != ITEM_MAINTENANCE ? '+' : mark_of(agenda, shown));
    else
        screen_add(chart->screen, is_closed ? RED : DIM, is_closed ? "x" : ".");
}

static void draw_days(const struct chart *chart, int first, int count)
{
    const struct timetable *timetable = chart->agenda->timetable;
    const struct gres_list *list = &timetable->idle.inventory->gres;
    struct screen *screen = chart->screen;
    struct pool *pool = screen->text.pool;
    int64_t hours[DAYS_IN_A_ROW * HOURS + 1] = {0};

    for (int hour = 0; hour <= count * HOURS; hour++)
        hours[hour] = moment_hour(timetable->now, first + hour / HOURS, hour % HOURS);
    screen_end_line(screen);
    for (int day = 0; day < count; day++) {
        screen_move(screen, LABEL_WIDTH + day * HOURS);
        screen_add(screen, BOLD, "%s",
                   moment_format_as(pool, "%a %Y-%m-%d", hours[day * HOURS + 12]));
    }
    screen_end_line(screen);
    for (int hour = 0; hour < count * HOURS; hour += 6) {
        screen_move(screen, LABEL_WIDTH + hour);
        screen_add(screen, DIM, hour % HOURS ? "%d" : "|%d", hour % HOURS);
    }
    screen_end_line(screen);
    EACH (gres, list->at, list->n) {
        if (gres->index == NO_INDEX || gres_is_shared(gres))
            continue;
        screen_add(screen, PLAIN, "%.*s", LABEL_WIDTH - 1,
                   pool_printf(pool, "%.*s %d", gres->index < 10 ? 5 : 4, gres->name, gres->index));
        screen_move(screen, LABEL_WIDTH);
        for (int hour = 0; hour < count * HOURS; hour++)
            draw_hour(chart, (size_t)(gres - list->at), hours[hour], hours[hour + 1]);
        screen_end_line(screen);
    }
}

static const char *time_of(struct pool *pool, int64_t moment, int64_t now)
{
    return !moment         ? "no end"
           : moment <= now ? "now"
                           : moment_format_as(pool, "%a %m-%d %H:%M", moment);
}

/* Its words go on in further lines, so that nothing is lost at the edge. */
static void draw_remark(struct screen *screen, enum tint tint, const char *text)
{
    struct strv words = split(screen->text.pool, text, " ");

    EACH_STRING (word, words) {
        const char *piece =
            cut_to_width(screen->text.pool, printable_copy(screen->text.pool, *word), WIDTH - 4);
        if (screen->column + 1 + text_width(piece) > WIDTH)
            screen_end_line(screen);
        screen_move(screen, screen->column ? screen->column + 1 : 4);
        screen_add(screen, tint, "%s", piece);
    }
    if (words.n)
        screen_end_line(screen);
}

static void draw_item(const struct chart *chart, const struct item *item)
{
    struct screen *screen = chart->screen;
    struct pool *pool = screen->text.pool;
    int64_t now = chart->agenda->timetable->now;
    const char *kind = item->yields ? "yields" : item_kind_names[item->kind];

    screen_add(screen, tint_of(chart, item), "%c ", mark_of(chart->agenda, item));
    screen_add(screen, PLAIN, "%-15s - %-15s  ", time_of(pool, item->begin, now),
               time_of(pool, item->end, now));
    const char *who =
        item->id ? pool_printf(pool, "%s %s of %s", kind, item->id, item->user) : kind;
    const char *line = item->what ? pool_printf(pool, "%s: %s", who, item->what) : who;
    bool fits = screen->column + text_width(line) <= WIDTH;
    screen_line(screen, PLAIN, "%s",
                fits ? line
                     : cut_to_width(pool, printable_copy(pool, who), WIDTH - screen->column));
    draw_remark(screen, PLAIN, fits ? NULL : item->what);
    draw_remark(screen, DIM, item->note);
    draw_remark(screen, RED, item->warning ? pool_printf(pool, "It %s", item->warning) : NULL);
}

static void draw_gaps(struct screen *screen, const struct agenda *agenda)
{
    struct pool *pool = screen->text.pool;
    int64_t now = agenda->timetable->now;

    screen_end_line(screen);
    screen_line(screen, BOLD, agenda->n_gaps ? "Free to book" : "No whole GPU is free to book.");
    EACH (gap, agenda->gaps, agenda->n_gaps) {
        screen_add(screen, PLAIN, "  %-15s - %-15s  ", time_of(pool, gap->begin, now),
                   time_of(pool, gap->end, now));
        screen_line(screen, GREEN, "%s",
                    cut_to_width(pool,
                                 pool_printf(pool, "%d %s", gap->count, or_else(gap->type, "gpu")),
                                 WIDTH - screen->column));
    }
}

void agenda_draw(struct screen *screen, const struct agenda *agenda, int days, uid_t viewer)
{
    struct chart chart = {screen, agenda, viewer};
    struct pool *pool = screen->text.pool;

    screen_line(screen, BOLD, "%.40s at %s", agenda->timetable->idle.inventory->node,
                moment_format_as(pool, "%Y-%m-%d %H:%M %Z", agenda->timetable->now));
    for (int day = 0; day < days; day += DAYS_IN_A_ROW)
        draw_days(&chart, day, (int)min_of(days - day, DAYS_IN_A_ROW));
    screen_end_line(screen);
    screen_line(screen, DIM, ". free   + several   ~ yields   # maintenance   x out of service");
    if (agenda->n_items)
        screen_end_line(screen);
    EACH (item, agenda->items, agenda->n_items)
        draw_item(&chart, item);
    draw_gaps(screen, agenda);
}
