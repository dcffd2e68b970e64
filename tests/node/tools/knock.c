/*
 * Goes into the background, and opens each file over and over until REPORT.stop exists. Then it
 * writes a line "FILE OPENED DENIED" for each to REPORT.
 * Usage: knock REPORT FILE...
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_ARGUMENTS 16

int main(int argc, char **argv)
{
    long opened[MOST_ARGUMENTS] = {0}, denied[MOST_ARGUMENTS] = {0};
    char stop[PATH_MAX];

    if (argc < 3 || argc > MOST_ARGUMENTS)
        errx(2, "usage: knock REPORT FILE...");
    (void)snprintf(stop, sizeof(stop), "%s.stop", argv[1]);
    FILE *report = fopen(argv[1], "we");
    if (!report || daemon(1, 0) < 0)
        err(1, "%s", argv[1]);

    /* The pause leaves the emulator's time to systemd. */
    for (; access(stop, F_OK) < 0; usleep(2000))
        for (int i = 2; i < argc; i++) {
            int fd = open(argv[i], O_RDONLY | O_CLOEXEC);
            denied[i] += fd < 0 && errno == EPERM;
            opened[i] += fd >= 0 && close(fd) == 0;
        }
    for (int i = 2; i < argc; i++)
        (void)fprintf(report, "%s %ld %ld\n", argv[i], opened[i], denied[i]);
    return fclose(report) != 0;
}
