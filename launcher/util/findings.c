#include "launcher/util/findings.h"

#include "pam_gres/base/quantity.h"

/* A file that is wrong throughout should not take minutes to say so. */
#define MERGE_WINDOW 256

void finding_add(struct findings *findings, enum severity severity, const char *code,
                 struct place place, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *cause = pool_vprintf(findings->pool, format, args);
    va_end(args);
    *PUSH(findings->pool, findings->at, findings->n) =
        (struct finding){.severity = severity, .code = code, .place = place, .cause = cause};
}

/* The 56 slices of a node often have 56 lines with one mistake. */
static void merge_last(struct findings *findings)
{
    const struct finding *last = &findings->at[findings->n - 1];
    size_t window = (size_t)min_of((int64_t)findings->n - 1, MERGE_WINDOW);

    EACH (known, findings->at + findings->n - 1 - window, window) {
        if (!streq(known->cause, last->cause) || !streq(known->fix, last->fix) ||
            !streq(known->place.path, last->place.path) || last->place.line >= IDSET_SIZE)
            continue;
        if (known->place.line != last->place.line)
            idset_add(&known->more_lines, (int)last->place.line);
        findings->n--;
        return;
    }
}

void finding_fix(struct findings *findings, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    findings->at[findings->n - 1].fix = pool_vprintf(findings->pool, format, args);
    va_end(args);
    merge_last(findings);
}

/* Moves past a leading "FILE:LINE: ". */
static struct place take_place(struct pool *pool, const char **text)
{
    const char *start = *text, *colon = strchr(start, ':'), *cursor = colon ? colon + 1 : "";
    int64_t line;

    if (!scan_number(&cursor, &line) || !after_prefix(cursor, ": "))
        return NOWHERE;
    *text = cursor + strlen(": ");
    return (struct place){pool_strndup(pool, start, (size_t)(colon - start)), (unsigned)line};
}

void finding_from_text(struct findings *findings, enum severity severity, const char *code,
                       const char *text, const char *fix)
{
    struct place place = take_place(findings->pool, &text);
    const char *advice = strstr(text, "; ");

    finding_add(findings, severity, code, place, "%.*s", advice ? (int)(advice - text) : -1, text);
    finding_fix(findings, "%s", advice ? advice + strlen("; ") : fix);
}

int findings_count(const struct findings *findings, enum severity severity)
{
    int count = 0;

    EACH (finding, findings->at, findings->n)
        count += finding->severity == severity;
    return count;
}
