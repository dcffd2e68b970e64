#include "launcher/records/log.h"

#include <stdio.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#define MESSAGE_SIZE 1024

void log_problem(const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list args;

    va_start(args, format);
    format_printable(message, sizeof(message), format, args);
    va_end(args);
    (void)sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", LOG_WARNING,
                          "SYSLOG_IDENTIFIER=gresd", NULL);
}

void log_from_gresd(const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list args;

    va_start(args, format);
    format_printable(message, sizeof(message), format, args);
    va_end(args);
    (void)fprintf(stderr, SD_WARNING "%s\n", message);
}

struct event grant_event(const struct view *view, const char *name, const struct grant *grant,
                         const char *reason)
{
    return (struct event){.name = name,
                          .priority = LOG_INFO,
                          .uid = grant->uid,
                          .user = grant->user,
                          .grant = grant,
                          .reason = reason,
                          .audit = view->node.audit};
}
