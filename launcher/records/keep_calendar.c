#include "launcher/records/keep_calendar.h"

#include <libgen.h>

#include "launcher/records/log.h"
#include "launcher/records/terminal.h"
#include "launcher/state/ticket.h"
#include "launcher/util/fatal_pool.h"

int calendar_save(struct view *view, const struct calendar *calendar)
{
    const char *text = calendar_format(view->pool, calendar);

    return strlen(text) >= FILE_SIZE_LIMIT
               ? fail(&view->error, EFBIG, "the calendar is full")
               : file_write(state_path(view, CALENDAR_FILE), text, 0644, &view->error);
}

void maintenance_publish(struct view *view, const struct maintenance *maintenance)
{
    struct pool *pool = view->pool;
    const char *path = state_path(view, MAINTENANCE_NOTICE);
    struct error error;
    struct file old;

    if (!maintenance->at) {
        (void)unlink(path);
        return;
    }
    const char *text =
        pool_printf(pool, "gres: %s\ngres: no lease starts unless it will be over by then\n",
                    printable_copy(pool, maintenance_describe(pool, maintenance)));
    if ((file_read(pool, path, &old, &error) < 0 || !streq(old.data, text)) &&
        (directory_make(dirname(pool_strdup(pool, path)), &error) < 0 ||
         file_write(path, text, 0644, &error) < 0))
        log_problem("logins are not told of the maintenance: %s", error.text);
}

static struct grant as_reservation(const struct booking *booking)
{
    return (struct grant){.id = booking->id,
                          .uid = booking->uid,
                          .user = booking->user,
                          .kind = GRANT_RESERVATION,
                          .start = booking->begin};
}

void booking_log(struct view *view, const struct booking *booking, const char *event,
                 const char *news)
{
    struct grant subject = as_reservation(booking);
    struct request request = booking_request(booking);
    struct event entry = grant_event(view, event, &subject, news);

    (void)journal_event(view->pool, &entry, "booking %s of %s (%s %s) %s", booking->id,
                        booking->user, request_describe(view->pool, &request),
                        booking_describe_time(view->pool, booking), news);
}

void booking_tell(struct view *view, const struct booking *booking, const char *event,
                  const char *news)
{
    struct grant subject = as_reservation(booking);

    booking_log(view, booking, event, news);
    (void)terminals_tell(view, &subject, "booking %s %s %s", booking->id,
                         booking_describe_time(view->pool, booking), news);
}
