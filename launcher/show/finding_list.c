#include "launcher/show/finding_list.h"

static const char *const severity_names[] = {"error", "warning", "note"};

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
    if (!finding->fix)
        return;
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
