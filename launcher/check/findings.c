#include "launcher/check/findings.h"

#include "pam_gres/base/quantity.h"

/* A file that is wrong throughout should not take minutes to say so. */
#define MERGE_WINDOW 256

static const char *const severity_names[] = {"error", "warning", "note"};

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

static void draw_finding(struct screen *screen, const struct finding *finding)
{
    static const enum tint tints[] = {RED, YELLOW, CYAN};

    screen_add(screen, tints[finding->severity], "%s: ", severity_names[finding->severity]);
    if (finding->place.line)
        screen_add(screen, BOLD, "%s:%u: ", finding->place.path, finding->place.line);
    else if (finding->place.path)
        screen_add(screen, BOLD, "%s: ", finding->place.path);
    screen_add(screen, PLAIN, "%s", finding->cause);
    if (!idset_empty(&finding->more_lines))
        screen_add(screen, PLAIN, " (also %s)",
                   numbered(screen->text.pool, "line", &finding->more_lines));
    screen_end_line(screen);
    screen_add(screen, GREEN, "  fix: ");
    screen_line(screen, PLAIN, "%s", finding->fix);
}

void findings_draw(struct screen *screen, const struct findings *findings)
{
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        EACH (finding, findings->at, findings->n)
            if (finding->severity == severity)
                draw_finding(screen, finding);
}

static json_t *describe_finding(const struct finding *finding)
{
    json_t *object = json_object();

    json_put(object, "severity", json_text(severity_names[finding->severity]));
    json_put(object, "code", json_text(finding->code));
    json_put(object, "file", json_text(finding->place.path));
    json_put(object, "line", json_amount(finding->place.line));
    json_put(object, "more_lines", json_ids(&finding->more_lines));
    json_put(object, "cause", json_text(finding->cause));
    json_put(object, "fix", json_text(finding->fix));
    return object;
}

json_t *findings_json(const struct findings *findings)
{
    json_t *array = json_array();

    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        EACH (finding, findings->at, findings->n)
            if (finding->severity == severity)
                json_push(array, describe_finding(finding));
    return array;
}
