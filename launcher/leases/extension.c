#include "launcher/leases/extension.h"

#include "launcher/state/terms.h"
#include "pam_gres/base/quantity.h"

int lease_move_end(struct round *round, struct grant *lease, int64_t more)
{
    struct view *view = round->view;
    struct timetable rest = timetable_copy(view->pool, &round->timetable);
    int64_t grace = terms_load(view, lease->uid).grace;
    struct newcomer newcomer = {.claim.uid = lease->uid};

    if (round->calendar_problem)
        return fail(&view->error, EIO, "%s", round->calendar_problem);
    rest.n_leases = 0;
    EACH (claim, round->timetable.leases, round->timetable.n_leases)
        *(streq(claim->lease->id, lease->id) ? &newcomer.claim : &rest.leases[rest.n_leases++]) =
            *claim;
    newcomer.claim.until = lease->end + more + grace;

    /* A run that yields gives way to a booking, however long it has. */
    struct fit fit = lease->yields ? (struct fit){true, .plan = round->timetable}
                                   : timetable_fit(&rest, &newcomer, NULL);
    if (fit.fits) {
        lease->end += more;
        lease->promised = lease->yields ? 0 : newcomer.claim.until;
        return round_adopt(round, &fit.plan);
    }
    int64_t room = timetable_fits_until(&rest, newcomer, NULL, fit.misfit) - grace - lease->end;
    return fail(&view->error, EBUSY, "lease %s cannot have %s more, as %s; it can have %s more",
                lease->id, format_duration(view->pool, more), misfit_describe(&rest, fit.misfit),
                room > 0 ? format_duration(view->pool, room) : "no");
}
