#include "launcher/show/html.h"

#include "launcher/util/fatal_pool.h"

void html_add(struct text *page, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    text_add(page, "%s", before);
    for (const char *at = printable_copy(page->pool, text); *at; at++)
        text_add(page, strchr("&<>\"'", *at) ? "&#%d;" : "%c", *at);
    text_add(page, "%s", after);
}

void html_meter(struct text *page, const char *label, double value, double most, const char *figure)
{
    html_add(page, "<div class=\"gauge\"><span>", label, "</span>");
    text_add(page, "<span class=\"meter\" style=\"--part: %.0f%%\"></span>", 100 * value / most);
    html_add(page, "<span>", figure, "</span></div>\n");
}

void html_row(struct html_table *table, const char *const *cells)
{
    struct text *page = table->page;

    if (!table->is_open) {
        html_add(page, "<div class=\"card\"><h3>", table->title, "</h3>\n<table><thead><tr>");
        for (const char *const *heading = table->headings; *heading; heading++)
            html_add(page, "<th>", *heading, "</th>");
        text_add(page, "</tr></thead>\n<tbody>\n");
        table->is_open = true;
    }
    text_add(page, "<tr>");
    for (const char *const *heading = table->headings; *heading; heading++) {
        html_add(page, "<td data-label=\"", *heading, "\">");
        html_add(page, "", or_else(*cells++, ""), "</td>");
    }
    text_add(page, "</tr>\n");
}

void html_table_end(const struct html_table *table, const char *remark)
{
    if (!table->is_open)
        return;
    text_add(table->page, "</tbody></table>");
    html_add(table->page, "<p class=\"quiet\">", remark, "</p>");
    text_add(table->page, "</div>\n");
}
