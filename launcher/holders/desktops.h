/*
 * Desktops. A desktop is a graphical session on a seat, with its user's service manager, in which
 * GNOME and KDE run. What only draws there is no stray, and is never ended.
 */
#pragma once

#include "launcher/holders/holders.h"
#include "launcher/holders/seats.h"
#include "launcher/state/view.h"

struct desktops {
    struct pool *pool;
    const struct view *view;
    struct seats seats;
};

/* Pure. */
bool session_is_desktop(const struct seat_session *session);

struct desktops desktops_load(struct pool *pool, const struct view *view);

/* The cgroups of the user's desktop; none if the user has no desktop. */
struct strv desktop_cgroups(const struct desktops *desktops, uid_t uid);

bool desktop_has(const struct desktops *desktops, pid_t pid);

/*
 * Whether the holder is in a desktop, has no GRES but GPUs, and either has no gateway or is the
 * display server. It takes a struct desktops, and fits search.overlooks.
 */
bool desktop_only_draws(void *desktops, const struct holder *holder);

/* The drivers' answer without the contexts in which a desktop only draws. */
struct drivers desktops_hide_drawing(const struct desktops *desktops,
                                     const struct drivers *drivers);
