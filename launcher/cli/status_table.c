#include <inttypes.h>

#include "launcher/cli/status.h"
#include "launcher/show/arrays.h"
#include "launcher/show/gpu_budget_text.h"
#include "launcher/util/moment.h"
#include "pam_gres/base/quantity.h"

#define SOON 600 /* seconds */
#define BOOKINGS_SHOWN 5

enum { GRES, TYPE, STATE, HOLDER, GRANT, CPUS, LEFT, IDLE, LOAD, MEMORY, NOTE };

const struct load *status_load_of(const struct status *status, const struct gres *gres)
{
    EACH (load, status->usage.loads, status->usage.n_loads)
        if (load->index == gres->index && gres_is_whole_gpu(gres))
            return load;
    return NULL;
}

const struct outage *status_outage_of(const struct status *status, const struct gres *gres)
{
    const struct outage *outage =
        status->outages ? &status->outages[gres - status->inventory->gres.at] : NULL;

    return outage && outage->kind ? outage : NULL;
}

struct driver_gpu status_card_of(const struct status *status, const struct gres *gres)
{
    return status->drivers && !gres_is_shared(gres) ? drivers_card_of(status->drivers, gres)
                                                    : (struct driver_gpu){0};
}

static bool is_open_elsewhere(const struct status *status, const struct gres *gres)
{
    EACH (stray, status->usage.strays.at, status->usage.strays.n)
        if (gres_is_used_through(gres, &stray->files))
            return true;
    return false;
}

struct budget *status_budgets(struct pool *pool, const struct status *status)
{
    struct shares rest;
    struct budget_facts facts = {occupancy_list(pool, status->inventory, &status->records, &rest),
                                 status->inventory->gres.n, &status->usage, status->share_rules};
    struct budget *budgets = pool_alloc(pool, facts.n, sizeof(*budgets));

    EACH (entry, facts.list, facts.n)
        budgets[entry - facts.list] = budget_of(pool, &facts, entry,
                                                status_outage_of(status, entry->gres) ||
                                                    is_open_elsewhere(status, entry->gres));
    return budgets;
}

struct cell status_state_of(struct pool *pool, const struct status *status,
                            const struct occupancy *occupancy, const struct budget *budget)
{
    const struct gres *gres = occupancy->gres, *rival = occupancy->rival;

    if (status_outage_of(status, gres))
        return (struct cell){outage_names[status_outage_of(status, gres)->kind], RED};
    if (rival)
        return (struct cell){
            gres_is_shared(rival) ? pool_printf(pool, "as %s", rival->name) : "as gpu", DIM};
    if (!occupancy->shares.n && is_open_elsewhere(status, gres))
        return (struct cell){"open", RED};
    if (is_held_in_shares(occupancy))
        return budget->size && !share_fitting(budget->free) ? (struct cell){"full", YELLOW}
                                                            : (struct cell){"shared", GREEN};
    if (gres->count > 1)
        return (struct cell){
            pool_printf(pool, "%" PRId64 "/%" PRId64 " free", occupancy->free, gres->count),
            occupancy->free ? GREEN : YELLOW};
    return occupancy->free ? (struct cell){"free", GREEN} : (struct cell){"held", YELLOW};
}

static struct cell time_left(struct pool *pool, const struct grant *grant, int64_t now)
{
    if (grant->state == GRANT_ENDING)
        return (struct cell){"ending", RED};
    if (grant->yields_at || (grant->yields && !grant->end))
        return grant->yields_at ? (struct cell){"giving way", RED} : (struct cell){"yields", DIM};
    if (grant->suspended)
        return (struct cell){"suspended", YELLOW};
    /* Its reservation's line has the limit. */
    if (!grant->end && grant->within)
        return (struct cell){0};
    /* Of a job, only the scheduler knows, and it has not been asked yet. */
    if (!grant->end)
        return (struct cell){KIND(grant)->is_lease || grant->run ? "no limit" : "?", DIM};
    return (struct cell){format_duration(pool, max_of(grant->end - now, 0)),
                         grant->end - now < SOON ? RED : PLAIN};
}

static struct cell user_cell(const struct status *status, uid_t uid, const char *text)
{
    return (struct cell){text, uid == status->viewer ? CYAN : PLAIN};
}

static const char *name_holder(struct pool *pool, const struct share *share)
{
    const struct gres *held = share->held;

    if (held && max_of(held->capacity, held->count) > 1)
        return pool_printf(pool, "%s (%" PRId64 ")", share->grant->user, held->count);
    if (held && held->share)
        return pool_printf(pool, "%s (%s)", share->grant->user, format_size(pool, held->share));
    return share->grant->user;
}

static void fill_share(struct pool *pool, const struct status *status, const struct share *share,
                       struct cell *cells)
{
    const struct grant *grant = share->grant;

    cells[HOLDER] = user_cell(status, grant->uid, name_holder(pool, share));
    cells[GRANT].text =
        grant->within ? pool_printf(pool, "%s in %s", grant->id, grant->within) : grant_name(grant);
    cells[CPUS].text = idset_format(pool, &grant->cpus);
    cells[LEFT] = time_left(pool, grant, status->now);
    if (grant->idle)
        cells[IDLE] =
            (struct cell){format_duration(pool, max_of(status->now - grant->last_used, 0)),
                          grant->warned_idle ? RED : YELLOW};
    cells[NOTE] =
        grant->preempted ? (struct cell){"preempted", RED} : (struct cell){grant->note, PLAIN};
    if (grant->kept_by)
        cells[NOTE] = (struct cell){pool_printf(pool, "kept by %s%s%s", grant->kept_by,
                                                grant->note ? "; " : "", or_else(grant->note, "")),
                                    YELLOW};
}

/* The runs that use this GRES of a reservation. One that uses none goes with the first. */
static void add_runs_within(struct pool *pool, const struct status *status, struct table *table,
                            const struct share *share)
{
    int position = share->held ? (int)(share->held - share->grant->gres) : 0;

    EACH_GRANT (run, &status->records)
        if (streq(run->within, share->grant->id) &&
            (idset_empty(&run->part) ? !position : idset_has(&run->part, position)))
            fill_share(pool, status, &(struct share){.grant = run}, table_add_row(pool, table));
}

static void fill_load(struct pool *pool, const struct load *load, struct cell *cells)
{
    if (load && load->percent >= 0)
        cells[LOAD] =
            (struct cell){pool_printf(pool, "%d%%", load->percent), load->percent ? PLAIN : DIM};
    if (load && load->memory_total)
        cells[MEMORY].text = pool_printf(pool, "%.1f/%.0fG", (double)load->memory_used / (1 << 30),
                                         (double)load->memory_total / (1 << 30));
}

static void draw_gres(struct screen *screen, const struct status *status,
                      const struct budget *budgets)
{
    struct table table = {.headings = {"GRES", "TYPE", "STATE", "HOLDER", "GRANT", "CPUS", ">LEFT",
                                       ">IDLE", ">LOAD", ">MEMORY", "NOTE"},
                          .cuts_last = true};
    struct pool *pool = screen->text.pool;
    struct shares rest;
    const struct occupancy *list = occupancy_list(pool, status->inventory, &status->records, &rest);

    EACH (occupancy, list, status->inventory->gres.n) {
        struct cell *cells = table_add_row(pool, &table);
        cells[GRES].text = gres_label(pool, occupancy->gres);
        cells[TYPE].text = occupancy->gres->type;
        cells[STATE] = status_state_of(pool, status, occupancy, &budgets[occupancy - list]);
        fill_load(pool, status_load_of(status, occupancy->gres), cells);
        for (size_t i = 0; i < occupancy->shares.n; i++) {
            fill_share(pool, status, &occupancy->shares.at[i],
                       i ? table_add_row(pool, &table) : cells);
            add_runs_within(pool, status, &table, &occupancy->shares.at[i]);
        }
    }
    EACH (share, rest.at, rest.n) {
        if (share->grant->within && all_records_find(&status->records, share->grant->within))
            continue;
        struct cell *cells = table_add_row(pool, &table);
        cells[GRES] = (struct cell){share->held ? gres_label(pool, share->held) : "none", DIM};
        if (share->held) {
            cells[TYPE].text = share->held->type;
            cells[STATE] = (struct cell){share->held->withheld ? "withheld" : "gone", RED};
        }
        fill_share(pool, status, share, cells);
        add_runs_within(pool, status, &table, share);
    }
    screen_end_line(screen);
    screen_add_table(screen, &table);
    if (!table.n_rows)
        screen_line(screen, PLAIN, "The node has no GRES.");
}

static const char *describe_array(struct pool *pool, const struct array *array, int64_t now)
{
    const char *counts = array_describe(pool, array);

    return array->next ? pool_printf(pool, "%s; the next waits for %s", counts,
                                     ticket_describe_wait(pool, array->next, now))
                       : counts;
}

static void draw_queue(struct screen *screen, const struct status *status,
                       const struct arrays *arrays)
{
    enum { PLACE, ID, USER, REQUEST, WAITED, WAITS_FOR, REMARK };
    struct table table = {
        .headings = {">#", "ID", "USER", "REQUEST", ">WAITED", "WAITS FOR", "NOTE"},
        .cuts_last = true,
        .folded = WAITS_FOR};
    struct pool *pool = screen->text.pool;

    EACH (array, arrays->at, arrays->n) {
        struct cell *cells = array->next ? NULL : table_add_row(pool, &table);
        if (!cells)
            continue;
        cells[ID].text = array->name;
        cells[USER] = user_cell(status, array->uid, array->user);
        cells[WAITS_FOR].text = describe_array(pool, array, status->now);
    }
    EACH (ticket, status->records.tickets, status->records.n_tickets) {
        const struct array *array = arrays_find(arrays, ticket->array);
        if (array && array->next != ticket)
            continue;
        struct cell *cells = table_add_row(pool, &table);
        cells[PLACE].text = pool_printf(pool, "%td", ticket - status->records.tickets + 1);
        cells[ID].text = or_else(ticket->array, ticket->id);
        cells[USER] = user_cell(status, ticket->uid, ticket->user);
        cells[REQUEST].text = ticket_describe_request(pool, ticket);
        cells[WAITED].text = format_duration(pool, max_of(status->now - ticket->since, 0));
        cells[WAITS_FOR].text = array ? describe_array(pool, array, status->now)
                                      : ticket_describe_wait(pool, ticket, status->now);
        cells[REMARK].text = ticket->request.note;
    }
    screen_add_section(screen, "Queue", &table);
}

/* The next few, and all of the viewer's that are at risk. */
static void draw_bookings(struct screen *screen, const struct status *status)
{
    struct table table = {.headings = {"ID", "USER", "REQUEST", "BEGINS", ">FOR", "NOTE"},
                          .cuts_last = true};
    const struct calendar *calendar = &status->calendar;
    struct pool *pool = screen->text.pool;

    EACH (booking, calendar->bookings, calendar->n_bookings) {
        const char *warning = booking_warning(pool, calendar, booking);
        if (booking - calendar->bookings >= BOOKINGS_SHOWN &&
            !(warning && booking->uid == status->viewer))
            continue;
        struct request request = booking_request(booking);
        struct cell *cell = table_add_row(pool, &table);
        cell++->text = booking->id;
        *cell++ = user_cell(status, booking->uid, booking->user);
        cell++->text = request_describe(pool, &request);
        cell++->text = moment_format(pool, booking->begin);
        cell++->text = format_duration(pool, request.time);
        *cell = (struct cell){or_else(warning, booking->note), warning ? RED : PLAIN};
    }
    screen_add_section(screen,
                       table.n_rows < calendar->n_bookings ? "Next bookings; gres calendar has all"
                                                           : "Bookings",
                       &table);
}

static void add_command(struct pool *pool, struct table *table, const struct status *status,
                        const char *id, enum run_state state)
{
    const char *command = own_runs_command(&status->own, id);
    struct cell *cell = command ? table_add_row(pool, table) : NULL;

    if (!cell)
        return;
    cell++->text = id;
    cell++->text = run_state_names[state];
    cell->text = command;
}

/* A table of their own, as the others leave no room for a command. An array has its next run's. */
static void draw_commands(struct screen *screen, const struct status *status,
                          const struct arrays *arrays)
{
    struct table table = {.headings = {"ID", "STATE", "COMMAND"}, .cuts_last = true};
    struct pool *pool = screen->text.pool;

    EACH_GRANT (lease, &status->records)
        add_command(pool, &table, status, lease->id, RUN_RUNNING);
    EACH (ticket, status->records.tickets, status->records.n_tickets) {
        const struct array *array = arrays_find(arrays, ticket->array);
        if (!array || array->next == ticket)
            add_command(pool, &table, status, ticket->id, ticket->held ? RUN_HELD : RUN_WAITING);
    }
    screen_add_section(screen, status->viewer ? "Your commands" : "Commands", &table);
}

static void draw_fences(struct screen *screen, const struct status *status)
{
    struct table table = {.headings = {"USER", ">USED", ">LIMIT"}};
    struct pool *pool = screen->text.pool;

    EACH (fence, status->fences, status->n_fences) {
        struct cell *cell = table_add_row(pool, &table);
        *cell++ = user_cell(status, fence->uid, fence->user);
        cell++->text = format_size(pool, fence->used >> 20 << 20);
        cell->text = format_size(pool, fence->limit);
    }
    screen_add_section(screen, has_leases(status->node->source) ? "Memory" : "Memory outside jobs",
                       &table);
}

static void draw_outages(struct screen *screen, const struct status *status)
{
    struct table table = {.headings = {"GRES", "STATE", ">FOR", "REASON"}};
    struct pool *pool = screen->text.pool;

    EACH (gres, status->inventory->gres.at, status->inventory->gres.n) {
        const struct outage *outage = status_outage_of(status, gres);
        /* The heading has the fault of a driver, once for all. */
        struct cell *cell =
            outage && outage->kind != OUTAGE_UNUSABLE ? table_add_row(pool, &table) : NULL;
        if (!cell)
            continue;
        cell++->text = gres_label(pool, gres);
        cell++->text = outage_names[outage->kind];
        cell++->text =
            outage->since ? format_duration(pool, max_of(status->now - outage->since, 0)) : NULL;
        cell->text = outage->reason;
    }
    EACH (drain, status->leftover_drains.at, status->leftover_drains.n) {
        struct cell *cell = table_add_row(pool, &table);
        cell[0].text = pool_printf(pool, "former %s %d", drain->name, drain->index);
        cell[1].text = outage_names[OUTAGE_DRAINED];
        cell[3].text = drain->reason;
    }
    screen_add_section(screen, "Out of service", &table);
}

static void draw_warnings(struct screen *screen, const struct status *status)
{
    struct table table = {.headings = {"GRES", "HAS"}};
    struct pool *pool = screen->text.pool;

    EACH (gres, status->inventory->gres.at, status->inventory->gres.n) {
        const char *signs = status_card_of(status, gres).signs;
        struct cell *cell = signs ? table_add_row(pool, &table) : NULL;
        if (!cell)
            continue;
        cell[0].text = gres_label(pool, gres);
        cell[1] = (struct cell){signs, YELLOW};
    }
    screen_add_section(screen, "Warnings", &table);
}

static void draw_processes(struct screen *screen, const struct status *status, const char *title,
                           const struct gres_processes *list)
{
    struct table table = {
        .headings = {"GRES", ">PID", "USER", "CONTAINER", "COMMAND", ">MEMORY", "FILES"}};
    struct pool *pool = screen->text.pool;

    EACH (process, list->at, list->n) {
        struct cell *cell = table_add_row(pool, &table);
        cell++->text = process->files.n ? NULL : pool_printf(pool, "gpu %d", process->index);
        cell++->text = pool_printf(pool, "%d", process->pid);
        *cell++ = user_cell(status, process->uid, process->user);
        cell++->text = process->container;
        cell++->text = process->command;
        cell++->text = process->memory ? format_size(pool, process->memory >> 20 << 20) : NULL;
        cell->text = process->files.n ? strv_join(pool, &process->files, " ") : NULL;
    }
    screen_add_section(screen, title, &table);
}

static void draw_heading(struct screen *screen, const struct status *status)
{
    const struct node *node = status->node;

    screen_add(screen, BOLD, "%s", node->name);
    screen_add(screen, PLAIN, ": %s", scheduler_info(node->source)->title);
    if (!idset_empty(&node->shared_cpus))
        screen_add(screen, PLAIN, ", shared CPUs %s",
                   idset_format(screen->text.pool, &node->shared_cpus));
    screen_end_line(screen);
    if (!node->set_up)
        screen_line(screen, YELLOW, "Logins are not confined until root runs gres setup.");
    else if (node->audit)
        screen_line(screen, YELLOW, "Mode=audit: nothing is enforced.");
    if (node->problem)
        screen_line(screen, RED, "This is the last inventory that could be read: %s",
                    node->problem);
    if (status->calendar.maintenance.at)
        screen_line(screen, YELLOW, "No lease starts unless it is over before the %s",
                    maintenance_describe(screen->text.pool, &status->calendar.maintenance));
    if (status->calendar_problem)
        screen_line(screen, RED, "No lease starts, as %s", status->calendar_problem);
    if (status->usage_problem)
        screen_line(screen, YELLOW, "Load and open devices are not known: %s",
                    status->usage_problem);
    if (status->driver_problem)
        screen_line(screen, RED, "The GPUs cannot be used: %s.", status->driver_problem);
    else if (status->usage.silence)
        screen_line(screen, YELLOW, "Loads and processes are not known: %s.",
                    status->usage.silence);
    if (status->cut_off)
        screen_line(screen, YELLOW, "The search for open devices was cut off: %s", status->cut_off);
}

void status_draw(struct screen *screen, const struct status *status)
{
    const struct budget *budgets = status_budgets(screen->text.pool, status);
    struct arrays arrays = arrays_list(screen->text.pool, &status->records, &status->own);

    draw_heading(screen, status);
    draw_gres(screen, status, budgets);
    budgets_draw(screen, budgets, status->inventory->gres.n, status->viewer);
    draw_outages(screen, status);
    draw_warnings(screen, status);
    draw_processes(screen, status, "Processes", &status->usage.users);
    draw_processes(screen, status, "Containers", &status->usage.containers);
    draw_queue(screen, status, &arrays);
    draw_bookings(screen, status);
    draw_commands(screen, status, &arrays);
    draw_fences(screen, status);
    draw_processes(screen, status, "Open without a grant", &status->usage.strays);
    draw_processes(screen, status, "Spared, and ended if they start to use these",
                   &status->usage.spared);
}
