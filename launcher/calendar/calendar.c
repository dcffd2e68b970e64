#include "launcher/calendar/calendar.h"

#include <stdlib.h>

#include "launcher/state/lasting.h"
#include "launcher/state/ticket.h"
#include "launcher/util/moment.h"
#include "pam_gres/base/quantity.h"

static const struct field calendar_fields[] = {
    FIELD("Maintenance", struct calendar, maintenance.at),
    FIELD("Reason", struct calendar, maintenance.reason),
    FIELD("Hardware", struct calendar, hardware),
    FIELD("Basis", struct calendar, basis),
};

static const struct field booking_fields[] = {
    FIELD("Id", struct booking, id),
    FIELD("Uid", struct booking, uid),
    FIELD("User", struct booking, user),
    FIELD("Local", struct booking, is_local),
    FIELD("Begin", struct booking, begin),
    FIELD("Until", struct booking, end),
    FIELD("Token", struct booking, token),
    FIELD("Gres", struct booking, gres),
    FIELD("Indexes", struct booking, indexes),
    FIELD("Note", struct booking, note),
    FIELD("GpuShare", struct booking, gpu_share),
    FIELD("LeastGpuMemory", struct booking, least_gpu_memory),
    FIELD("Memory", struct booking, memory),
    FIELD("Cpus", struct booking, cpus),
    CHOICE("Binding", struct booking, binding, ((const char *const[]){"", "", "disable", NULL})),
    FIELD("Quota", struct booking, quota),
    FIELD("Grace", struct booking, grace),
    FIELD("IdleTime", struct booking, idle_time),
    FIELD("IdleLoad", struct booking, idle_load),
    FIELD("ByRoot", struct booking, by_root),
    FIELD("Seats", struct booking, seats),
    FIELD("Trouble", struct booking, trouble),
    FIELD("Late", struct booking, is_late),
};

static const struct row_type calendar_row =
    RECORD_TYPE("Calendar", 1, struct calendar, calendar_fields);
static const struct row_type booking_row = ROW_TYPE("Booking", struct booking, booking_fields);

int calendar_parse(struct pool *pool, const char *name, const char *text, struct calendar *ret,
                   struct error *error)
{
    struct calendar calendar;
    struct record record;

    *ret = (struct calendar){0};
    int r = record_parse(pool, name, text, &record, error);
    if (r >= 0 && (r = record_get(&record, &calendar_row, &calendar, error)) < 0)
        return record.version > calendar_row.version ? -EPROTO : r;
    if (r >= 0)
        r = record_list(&record, &booking_row, &calendar.bookings, &calendar.n_bookings, error);
    if (r < 0)
        return r;

    bool whole = !calendar.maintenance.at || calendar.maintenance.reason;
    EACH (booking, calendar.bookings, calendar.n_bookings)
        whole = whole && lease_number(booking->id) && booking->user && booking->begin > 0 &&
                booking->end > booking->begin && booking->end < YEAR_10000 &&
                (booking == calendar.bookings || booking[-1].begin <= booking->begin);
    if (!whole)
        return fail(error, EINVAL, "%s: the record is damaged", name);
    struct booking *next = calendar.bookings;
    EACH (row, record.rows, next ? record.n_rows : 0)
        if (streq(row->word, booking_row.word))
            next++->row = row->text;
    *ret = calendar;
    return 0;
}

static int load_from(struct pool *pool, const char *path, struct calendar *ret, struct error *error)
{
    struct file file;
    int r = file_read_trusted(pool, path, &file, error);

    return r < 0 ? r : calendar_parse(pool, path, file.data, ret, error);
}

int calendar_load(const struct view *view, struct calendar *ret, struct error *error)
{
    *ret = (struct calendar){0};
    int r = load_from(view->pool, state_path(view, CALENDAR_FILE), ret, error);

    if (r == -ENOENT || is_damage(r))
        r = load_from(view->pool, lasting_path(view, CALENDAR_FILE), ret, error);
    return r == -ENOENT ? 0 : r < 0 ? fail_within(error, r, "the calendar does not read") : 1;
}

const char *calendar_format(struct pool *pool, const struct calendar *calendar)
{
    struct text body = {.pool = pool};

    row_write(&body, &calendar_row, calendar);
    EACH (booking, calendar->bookings, calendar->n_bookings) {
        if (!booking->row) {
            row_write(&body, &booking_row, booking);
            continue;
        }
        text_add_bytes(&body, booking->row, strlen(booking->row));
        text_add_bytes(&body, "\n", 1);
    }
    return record_seal(&body);
}

int64_t calendar_first_begin(const struct view *view)
{
    static const char key[] = " Begin=";
    struct error ignored;
    struct file file;

    if (file_read(view->pool, state_path(view, CALENDAR_FILE), &file, &ignored) < 0 &&
        file_read(view->pool, lasting_path(view, CALENDAR_FILE), &file, &ignored) < 0)
        return 0;
    const char *found = strstr(file.data, key);
    return found ? strtoll(found + strlen(key), NULL, 10) : 0;
}

struct booking *calendar_find(const struct calendar *calendar, const char *id)
{
    EACH (booking, calendar->bookings, calendar->n_bookings)
        if (streq(booking->id, id))
            return booking;
    return NULL;
}

void calendar_add(struct pool *pool, struct calendar *calendar, const struct booking *booking)
{
    struct booking *slot = PUSH(pool, calendar->bookings, calendar->n_bookings);

    for (; slot > calendar->bookings && slot[-1].begin > booking->begin; slot--)
        *slot = slot[-1];
    *slot = *booking;
}

void calendar_remove(struct calendar *calendar, struct booking *booking)
{
    size_t later = --calendar->n_bookings - (size_t)(booking - calendar->bookings);

    memmove(booking, booking + 1, later * sizeof(*booking));
}

struct request booking_request(const struct booking *booking)
{
    struct request request = {.gres = booking->gres,
                              .cpus = booking->cpus,
                              .memory = booking->memory,
                              .time = booking->end - booking->begin,
                              .gpu_share = booking->gpu_share,
                              .least_gpu_memory = booking->least_gpu_memory,
                              .binding = booking->binding,
                              .note = booking->note};

    if (booking->indexes)
        (void)idset_parse(booking->indexes, &request.indexes, &(struct error){0});
    return request;
}

const char *booking_describe_time(struct pool *pool, const struct booking *booking)
{
    return pool_printf(pool, "from %s for %s", moment_format_zoned(pool, booking->begin),
                       format_duration(pool, booking->end - booking->begin));
}

const char *booking_warning(struct pool *pool, const struct calendar *calendar,
                            const struct booking *booking)
{
    const struct maintenance *maintenance = &calendar->maintenance;

    if (booking->trouble)
        return pool_printf(pool, "no longer fits, as %s", booking->trouble);
    if (!maintenance->at || maintenance->at >= booking->end)
        return NULL;
    return pool_printf(pool, "%s %s",
                       maintenance->at > booking->begin ? "is cut short by the"
                                                        : "has to wait for the end of the",
                       maintenance_describe(pool, maintenance));
}

const char *maintenance_describe(struct pool *pool, const struct maintenance *maintenance)
{
    return pool_printf(pool, "maintenance from %s: %s", moment_format_zoned(pool, maintenance->at),
                       maintenance->reason);
}
