#include "launcher/admin/policy_text.h"

#define HEADING "# Who gets in, and with what: see pam_gres.conf(5).\n"
#define MEMORY_BESIDE_JOBS \
    "\n# The memory that a user has for work outside any job.\nSharedMemory=25%\n"
#define TURNS "\n# Without a scheduler, users take turns at the GPUs.\nQueue=fair\n"

static const char *start_of_line(const char *text, unsigned line)
{
    for (; line > 1 && *text; line--) {
        text += strcspn(text, "\r\n");
        text = or_else(after_prefix(text, "\r\n"), text + (*text != '\0'));
    }
    return text;
}

/* Where the value of the Scheduler= on this line starts, or NULL if it is split over several. */
static const char *find_value(const char *line, const char *value)
{
    const char *key = strcasestr(line, "Scheduler");

    for (; key; key = strcasestr(key + 1, "Scheduler")) {
        const char *rest = key + strlen("Scheduler");
        rest += strspn(rest, " \t");
        if (*rest == '=' && after_prefix(rest += strspn(rest, "= \t\""), value))
            return rest;
    }
    return NULL;
}

const char *policy_with_scheduler(struct pool *pool, const struct policy *policy, const char *word)
{
    const struct setting *old = &policy->everyone.of[SET_SCHEDULER];
    const char *text = or_else(
        policy->file.data, streq(word, "none") ? HEADING TURNS : HEADING MEMORY_BESIDE_JOBS TURNS);

    /* The blank line also ends a last line that has a backslash. */
    if (!old->line)
        return pool_printf(pool, "%s%s\nScheduler=%s\n", text, ends_with(text, "\n") ? "" : "\n",
                           word);
    if (strcaseeq(old->text, word))
        return text;

    const char *line = start_of_line(text, old->line), *value = find_value(line, old->text);
    if (!value) /* the first value wins */
        return pool_printf(pool, "%.*sScheduler=%s\n%s", (int)(line - text), text, word, line);
    return pool_printf(pool, "%.*s%s%s", (int)(value - text), text, word,
                       value + strlen(old->text));
}
