/* Asks gresd about the caller's submitted runs; for root, about anyone's. */
#pragma once

#include "launcher/cli/ids.h"
#include "launcher/cli/launch.h"

/*
 * The runs that the call's ids and ranges name, in that order. With `all`, those that wait or run,
 * and the rest of their arrays. With neither, the newest.
 */
int runs_fetch(struct cli *cli, const struct call *call, struct runs *ret);

/* Fills in what the waiting ones wait for, which follows from the whole queue. */
void runs_find_waits(struct pool *pool, const struct runs *runs);

/* "is running", "waits for ...", "has ended: ..." or "never started: ...". */
const char *run_describe_state(struct pool *pool, const struct run *run);

/* For Submit, Retry and Book: it returns only once it is known whether the call has made any. */
int runs_call_until_certain(struct cli *cli, const char *method, struct call *call,
                            struct reply *ret);
