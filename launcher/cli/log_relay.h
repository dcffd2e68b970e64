/*
 * Puts a pipe between a submitted run and its log. If the output were the file itself, a script's
 * `>/dev/stderr` would open that anew, and empty it.
 */
#pragma once

/*
 * Starts a process that copies the standard output and error to the file that they are now. It
 * outlives this one while anything writes. Returns a descriptor for log_relay_finish(), or -1 if
 * the output stays as it is. Call it before becoming a subreaper, or wait() would wait for it.
 */
int log_relay_start(void);

/* Has the relay copy what was written so far, and exit. */
void log_relay_finish(int relay);
