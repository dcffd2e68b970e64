#include "launcher/show/status_html.h"

#include "launcher/show/html.h"
#include "launcher/show/screen.h"
#include "launcher/util/moment.h"
#include "launcher/util/program.h"
#include "pam_gres/base/quantity.h"

#define MOST_ROWS 50
#define MOST_BOOKINGS 10
#define OLD_AFTER 300 /* seconds */
#define GIB (1 << 30)

/* Makes a file of the source tree a string. */
#define EMBED(name, path) \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
            ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char(name)[]

EMBED(embedded_style, "launcher/page/base.css");
EMBED(embedded_script, "launcher/page/age.js");

#define EACH_IN(item, object, key) \
    for (json_t * (item), *list_ = json_object_get((object), (key)); list_; list_ = NULL) \
        for (size_t i_ = 0; ((item) = json_array_get(list_, i_)); i_++)

static const char *word(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Bounded, so that no sum of two overflows. 0 if there is none. */
static int64_t number(const json_t *object, const char *key)
{
    return max_of(min_of(json_integer_value(json_object_get(object, key)), INT64_MAX / 4), 0);
}

static const json_t *find(const json_t *status, const char *list, const char *key,
                          const char *value)
{
    EACH_IN (item, status, list)
        if (value && streq(word(item, key), value))
            return item;
    return NULL;
}

static const char *date(struct pool *pool, int64_t moment)
{
    return moment_format_as(pool, "%a %Y-%m-%d %H:%M %Z", min_of(moment, YEAR_10000));
}

static const char *name_of(struct pool *pool, const json_t *gres)
{
    const char *name = or_else(word(gres, "name"), "?");

    return json_is_integer(json_object_get(gres, "index"))
               ? pool_printf(pool, "%s %lld", name, (long long)number(gres, "index"))
               : name;
}

static const char *time_left(struct pool *pool, const json_t *grant)
{
    if (streq(word(grant, "state"), "ending"))
        return "ending";
    if (json_is_true(json_object_get(grant, "suspended")))
        return "suspended";
    if (json_is_integer(json_object_get(grant, "time_left")))
        return pool_printf(pool, "%s left", format_duration(pool, number(grant, "time_left")));
    if (json_is_true(json_object_get(grant, "yields")))
        return "yields";
    return streq(word(grant, "source"), "local") ? "no limit" : NULL;
}

static void add_holder(struct text *page, const json_t *status, const json_t *holder)
{
    const json_t *grant = find(status, "grants", "id", word(holder, "grant"));

    html_add(page, "<li><strong>", or_else(word(holder, "user"), "other users"), "</strong>");
    html_add(page, " <span class=\"quiet\">", or_else(word(grant, "name"), word(grant, "id")),
             "</span>");
    html_add(page, " <span class=\"left\">", time_left(page->pool, grant), "</span>");
    html_add(page, "<p class=\"quiet\">", word(grant, "note"), "</p>");
    text_add(page, "</li>");
}

static void add_card(struct text *page, const json_t *status, const json_t *gres)
{
    const json_t *outage = json_object_get(gres, "outage");
    const char *state = or_else(word(outage, "state"), word(gres, "state"));
    double used = (double)number(gres, "memory_used"), size = (double)number(gres, "memory_total");
    double load = (double)number(gres, "load");
    struct pool *pool = page->pool;

    state = or_else(state, number(gres, "free") ? "free" : "held");
    html_add(page, "<li class=\"card gres\"><header><h3>", name_of(pool, gres), "</h3>");
    html_add(page, "<span class=\"quiet\">", word(gres, "type"), "</span>");
    html_add(page,
             json_is_object(outage) || streq(state, "open") ? "<span class=\"label bad\">"
             : number(gres, "free")                         ? "<span class=\"label good\">"
                                                            : "<span class=\"label busy\">",
             state, "</span></header>\n<ul class=\"holders\">");
    EACH_IN (holder, gres, "holders")
        add_holder(page, status, holder);
    text_add(page, "</ul>");
    html_add(page, "<p class=\"trouble\">", word(outage, "reason"), "</p>");
    html_add(page, "<p class=\"trouble\">", word(gres, "warning"), "</p>");
    if (json_is_integer(json_object_get(gres, "load")))
        html_meter(page, "Load", load, 100, pool_printf(pool, "%.0f%%", load));
    if (size > 0)
        html_meter(page, "Memory", used, size,
                   pool_printf(pool, "%.1f of %.0f GiB", used / GIB, size / GIB));
    text_add(page, "</li>\n");
}

static void add_alerts(struct text *page, const json_t *status)
{
    static const char *const problems[][2] = {
        {"gresd_problem", "gresd does not answer"},
        {"driver_problem", "The GPU driver has a problem"},
        {"problem", "The node's configuration has a problem"},
        {"calendar_problem", "No lease starts"},
    };
    const json_t *maintenance = json_object_get(status, "maintenance");

    for (size_t i = 0; i < ARRAY_SIZE(problems); i++)
        html_add(
            page,
            pool_printf(page->pool, "<p class=\"alert bad\"><strong>%s</strong>", problems[i][1]),
            word(status, problems[i][0]), "</p>\n");
    html_add(page,
             pool_printf(page->pool,
                         "<p class=\"alert warning\"><strong>Maintenance from %s</strong>",
                         date(page->pool, number(maintenance, "begin"))),
             word(maintenance, "reason"), "</p>\n");
}

static void add_queue(struct text *page, const struct shown_node *node)
{
    struct html_table table = {
        page, "Queue", .headings = {"Id", "User", "Request", "Waited", "Waits for", "Note"}};
    int64_t more = max_of(number(node->status, "queue_length"),
                          (int64_t)json_array_size(json_object_get(node->status, "queue")));
    struct pool *pool = page->pool;
    struct strv listed = {0};

    EACH_IN (entry, node->status, "queue") {
        const char *id = or_else(or_else(word(entry, "array"), word(entry, "id")), "?");
        if (listed.n == MOST_ROWS || strv_has(&listed, id))
            continue;
        const json_t *array = find(node->status, "arrays", "name", word(entry, "array"));
        int64_t runs = array ? number(array, "waiting") + number(array, "held") : 1;
        strv_add(pool, &listed, id);
        more = max_of(more - runs, 0);
        html_row(&table,
                 ARGV(array ? pool_printf(pool, "%s (%s)", id, counted(pool, runs, "run")) : id,
                      word(entry, "user"), word(entry, "request"),
                      format_duration(pool, max_of(node->at - number(entry, "since"), 0)),
                      or_else(word(entry, "waits_for"), "its turn"), word(entry, "note")));
    }
    html_table_end(&table, more ? pool_printf(pool, "And %lld more.", (long long)more) : NULL);
}

static void add_bookings(struct text *page, const json_t *status)
{
    struct html_table table = {page, "Next bookings",
                               .headings = {"Id", "User", "Request", "Begins", "For", "Note"}};
    int count = 0;

    EACH_IN (booking, status, "bookings")
        if (count++ < MOST_BOOKINGS)
            html_row(
                &table,
                ARGV(word(booking, "id"), word(booking, "user"), word(booking, "request"),
                     date(page->pool, number(booking, "begin")),
                     format_duration(page->pool,
                                     max_of(number(booking, "end") - number(booking, "begin"), 0)),
                     or_else(word(booking, "warning"), word(booking, "note"))));
    html_table_end(&table, NULL);
}

static void add_summary(struct text *page, const struct shown_node *node, int64_t now)
{
    int64_t gpus = 0, vacant = 0, age = max_of(now - node->at, 0);
    struct pool *pool = page->pool;

    EACH_IN (gres, node->status, "gres") {
        bool is_gpu = streq(word(gres, "name"), "gpu");
        gpus += is_gpu;
        vacant += is_gpu && number(gres, "free") && !streq(word(gres, "state"), "open");
    }
    html_add(page, "<div class=\"bar\"><h2>", word(node->status, "node"), "</h2>");
    text_add(page, "<p>%lld of %s free</p>", (long long)vacant, counted(pool, gpus, "GPU"));
    /* Without scripts, the age stays that of the moment when the page was written. */
    text_add(page,
             "<p class=\"end\" data-at=\"%lld\" data-old-after=\"%d\">As of %s, "
             "<span class=\"age\">%s before this page was written</span> "
             "<span class=\"label bad\"%s>out of date</span></p></div>\n",
             (long long)node->at, OLD_AFTER, date(pool, node->at), format_duration(pool, age),
             age > OLD_AFTER ? "" : " hidden");
}

static void add_node(struct text *page, struct shown_node node, int64_t now)
{
    if (!node.status) {
        html_add(page, "<div class=\"bar\"><h2>", node.file, "</h2></div>");
        html_add(page, "<p class=\"alert bad\"><strong>Nothing is known of this node</strong>",
                 node.problem, "</p>\n");
        return;
    }
    node.at = max_of(min_of(node.at, YEAR_10000), 0);
    add_summary(page, &node, now);
    add_alerts(page, node.status);
    if (!json_array_size(json_object_get(node.status, "gres")))
        text_add(page, "<p class=\"card empty\">This node has no GPU, and no other GRES.</p>\n");
    text_add(page, "<ul class=\"grid\">\n");
    EACH_IN (gres, node.status, "gres")
        add_card(page, node.status, gres);
    text_add(page, "</ul>\n");
    add_queue(page, &node);
    add_bookings(page, node.status);
}

const char *status_html(struct pool *pool, const struct shown_node *nodes, size_t count,
                        int64_t now)
{
    struct text page = {.pool = pool};

    text_add(&page,
             "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
             "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
             "img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
             "<title>GPUs</title><link rel=\"icon\" href=\"data:,\">\n"
             "<style>\n%s</style>\n<script type=\"module\">\n%s</script></head>\n"
             "<body><header class=\"top\"><h1>GPUs</h1></header><main>\n",
             embedded_style, embedded_script);
    EACH (node, nodes, count)
        add_node(&page, *node, now);
    text_add(&page, "</main></body></html>\n");
    return text_get(&page);
}
