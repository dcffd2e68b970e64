/*
 * Takes and releases leases of one GRES as fast as gresd answers.
 * Usage: churn COUNT GRES
 */
#include <err.h>
#include <stdlib.h>

#include "pam_gres/grant/protocol.h"

#define TIMEOUT (60 * USEC_PER_SEC)

int main(int argc, char **argv)
{
    AUTO_BUS sd_bus *bus = NULL;
    struct error error;

    if (argc != 3)
        errx(2, "usage: churn COUNT GRES");
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        AUTO_POOL struct pool pool = {0};
        struct call call = {
            .request.gres = argv[2], .kind = GRANT_RESERVATION, .immediate = true, .token = left};
        struct reply reply;
        if (gresd_call(&pool, &bus, "Lease", &call, TIMEOUT, &reply, NULL, &error) < 0 ||
            gresd_call(&pool, &bus, "Release", &(struct call){.id = reply.id}, TIMEOUT, &reply,
                       NULL, &error) < 0)
            errx(1, "%s", error.text);
    }
    return 0;
}
