#include <inttypes.h>

#include "launcher/cli/launch.h"
#include "launcher/cli/show.h"
#include "launcher/show/log_tail.h"
#include "launcher/util/moment.h"
#include "pam_gres/base/quantity.h"

#define VALUE_COLUMN 17
#define MIB (INT64_C(1) << 20)

static struct cell state_of(const struct run *run)
{
    static const enum tint tints[] = {[RUN_HELD] = YELLOW,
                                      [RUN_RUNNING] = CYAN,
                                      [RUN_SUCCEEDED] = GREEN,
                                      [RUN_FAILED] = RED,
                                      [RUN_CANCELLED] = YELLOW};

    return (struct cell){run_state_names[run_state_of(run)], tints[run_state_of(run)]};
}

/* Rounded up, as people copy it into their next request. */
static const char *peak_of(struct pool *pool, int64_t bytes)
{
    int64_t mib = (bytes + MIB - 1) / MIB, tenths = (mib * 10 + 1023) / 1024;

    if (mib < 1024)
        return mib ? pool_printf(pool, "%" PRId64 "M", mib) : NULL;
    return pool_printf(pool, "%" PRId64 ".%" PRId64 "G", tenths / 10, tenths % 10);
}

static const char *load_of(struct pool *pool, const struct run *run)
{
    return run->use.load_seconds ? pool_printf(pool, "%d%%", use_mean_load(&run->use)) : NULL;
}

static const char *time_of(struct pool *pool, const struct run *run, int64_t now)
{
    return run->start ? format_duration(pool, max_of((run->end ? run->end : now) - run->start, 0))
                      : NULL;
}

static const char *status_of(struct pool *pool, const struct run *run)
{
    return run->has_status ? pool_printf(pool, "%d", run->status) : NULL;
}

static void draw_fact(struct screen *screen, const char *label, const char *value)
{
    if (!value || !*value)
        return;
    screen_add(screen, BOLD, "%s", label);
    screen_move(screen, VALUE_COLUMN);
    screen_line(screen, PLAIN, "%s", value);
}

static void draw_moment(struct screen *screen, const char *label, int64_t moment)
{
    draw_fact(screen, label, moment ? moment_format(screen->text.pool, moment) : NULL);
}

static void draw_request(struct screen *screen, const struct run *run)
{
    struct pool *pool = screen->text.pool;
    const struct ticket *ticket = &run->ticket;

    draw_fact(screen, "Command", run->command);
    draw_fact(screen, "Directory", run->directory);
    draw_fact(screen, "Log", run_log(pool, run));
    draw_fact(screen, "Note", ticket->request.note);
    draw_fact(screen, "Request", ticket_describe_request(pool, ticket));
    if (ticket->request.time)
        draw_fact(screen, "Time limit", format_duration(pool, ticket->request.time));
    if (ticket->array)
        draw_fact(screen, "Array", pool_printf(pool, "%s, index %d", ticket->array, run->index));
    draw_fact(screen, "After", ticket->after);
    draw_fact(screen, "After any", ticket->after_any);
    draw_fact(screen, "Retry of", run->retry_of);
    draw_fact(screen, "Retried as", run->retried_as);
}

static void draw_tail(struct screen *screen, const struct run *run)
{
    struct pool *pool = screen->text.pool;
    struct error error;
    struct strv lines;

    screen_end_line(screen);
    if (log_tail_read(pool, run_log(pool, run), run->ticket.uid, &lines, &error) < 0)
        screen_line(screen, YELLOW, "The log is not shown: %s", error.text);
    else
        screen_line(screen, YELLOW, lines.n ? "The end of its log" : "Its log is empty.");
    EACH_STRING (line, lines)
        screen_line(screen, PLAIN, "%s%s", **line ? "  " : "", *line);
}

void run_draw(struct screen *screen, const struct run *run, int64_t now)
{
    struct pool *pool = screen->text.pool;
    struct cell state = state_of(run);

    screen_add(screen, BOLD, "Run %s of %s: ", run->ticket.id, run->ticket.user);
    screen_line(screen, state.tint, "%s", state.text);
    screen_end_line(screen);
    draw_request(screen, run);
    draw_moment(screen, "Submitted", run->ticket.since);
    if (!run->start && !run->end)
        draw_fact(screen, "Waits for", ticket_describe_wait(pool, &run->ticket, now));
    if (run->restarts)
        draw_fact(screen, "Gave way", counted(pool, run->restarts, "time"));
    draw_moment(screen, "Started", run->start);
    draw_fact(screen, "GRES", run->gres);
    draw_moment(screen, "Ended", run->end);
    draw_fact(screen, "Time", time_of(pool, run, now));
    draw_fact(screen, "Exit status", status_of(pool, run));
    draw_fact(screen, "Why it ended", run->reason);
    draw_fact(screen, "Peak RAM", peak_of(pool, run->use.peak_memory));
    draw_fact(screen, "Peak GPU memory", peak_of(pool, run->use.peak_gpu_memory));
    draw_fact(screen, "Mean GPU load", load_of(pool, run));
    if (run->start && run_went_wrong(run))
        draw_tail(screen, run);
}

void runs_draw(struct screen *screen, const struct runs *runs, int64_t now)
{
    struct table table = {.headings = {"ID", ">INDEX", "STATE", ">EXIT", ">TIME", ">RAM",
                                       ">GPU MEM", ">LOAD", "COMMAND"},
                          .cuts_last = true};
    struct pool *pool = screen->text.pool;

    EACH (run, runs->at, runs->n) {
        struct cell *cell = table_add_row(pool, &table);
        cell++->text = run->ticket.id;
        cell++->text = run->ticket.array ? pool_printf(pool, "%d", run->index) : NULL;
        *cell++ = state_of(run);
        cell++->text = status_of(pool, run);
        cell++->text = time_of(pool, run, now);
        cell++->text = peak_of(pool, run->use.peak_memory);
        cell++->text = peak_of(pool, run->use.peak_gpu_memory);
        cell++->text = load_of(pool, run);
        cell->text = run->command;
    }
    screen_add_table(screen, &table);
}
