#include "launcher/holders/seats.h"

#include <stdlib.h>
#include <systemd/sd-login.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/bus.h"
#include "pam_gres/base/file.h"
#include "pam_gres/base/quantity.h"

#define BUS_PATIENCE (5 * USEC_PER_SEC)

/* A session or a seat can go at any moment, and most lack one property or another. */
static bool succeeds(struct seats *seats, int result)
{
    seats->unreadable |= result < 0 && !is_absent(result) && result != -ENXIO && result != -ENODATA;
    return result >= 0;
}

static struct strv take_list(struct pool *pool, char **list)
{
    struct strv copy = {0};

    for (char **item = list; item && *item; item++) {
        strv_add(pool, &copy, pool_strdup(pool, *item));
        free(*item);
    }
    free((void *)list);
    return copy;
}

static const char *property(struct pool *pool, struct seats *seats, const char *id,
                            int (*get)(const char *, char **))
{
    char *value = NULL;
    const char *copy = succeeds(seats, get(id, &value)) ? pool_strdup(pool, value) : NULL;

    free(value);
    return copy;
}

static void add_session(struct pool *pool, struct seats *seats, const char *id)
{
    struct seat_session session = {.id = id};

    if (!succeeds(seats, sd_session_get_uid(id, &session.uid)))
        return;
    session.type = property(pool, seats, id, sd_session_get_type);
    session.class = property(pool, seats, id, sd_session_get_class);
    session.service = property(pool, seats, id, sd_session_get_service);
    session.remote_host = property(pool, seats, id, sd_session_get_remote_host);
    session.state = property(pool, seats, id, sd_session_get_state);
    *PUSH(pool, seats->sessions, seats->n_sessions) = session;
}

struct seats seats_load(struct pool *pool)
{
    struct seats seats = {0};
    char **list = NULL;

    (void)succeeds(&seats, sd_get_seats(&list));
    struct strv names = take_list(pool, list);
    EACH_STRING (name, names) {
        list = NULL;
        (void)succeeds(&seats, sd_seat_get_sessions(*name, &list, NULL, NULL));
        struct strv ids = take_list(pool, list);
        EACH_STRING (id, ids)
            add_session(pool, &seats, *id);
    }
    return seats;
}

static bool connect_briefly(sd_bus **bus)
{
    return bus_connect(bus, &(struct error){0}) >= 0 &&
           sd_bus_set_method_call_timeout(*bus, BUS_PATIENCE) >= 0;
}

/* logind has one thread, and files a session before it reads its next message. */
void seats_settle(void)
{
    AUTO_BUS sd_bus *bus = NULL;

    if (connect_briefly(&bus))
        (void)sd_bus_call_method(bus, "org.freedesktop.login1", "/", "org.freedesktop.DBus.Peer",
                                 "Ping", NULL, NULL, "");
}

/* Neither sd-login nor logind's interface tells of a session's controller. */
pid_t session_display_server(struct pool *pool, const char *id)
{
    struct strv lines = split(pool, file_value(pool, SESSIONS_DIRECTORY "%s", id), "\n");
    CLEANUP(sd_bus_creds_unrefp) sd_bus_creds *creds = NULL;
    AUTO_BUS sd_bus *bus = NULL;
    const char *name = NULL;
    pid_t pid;

    EACH_STRING (line, lines)
        name = or_else(after_prefix(*line, "CONTROLLER="), name);
    if (!name || !connect_briefly(&bus) ||
        sd_bus_get_name_creds(bus, name, SD_BUS_CREDS_PID, &creds) < 0)
        return 0;
    return sd_bus_creds_get_pid(creds, &pid) < 0 ? 0 : pid;
}
