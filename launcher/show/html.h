/* Pieces of HTML with the classes of launcher/page/base.css. Every text is escaped. Pure. */
#pragma once

#include "pam_gres/base/text.h"

/* Only the markup is the caller's own. Without a text, nothing is added. */
void html_add(struct text *page, const char *before, const char *text, const char *after);

/* A bar between its label and its figure. */
void html_meter(struct text *page, const char *label, double value, double most,
                const char *figure);

/* A section that appears with its first row. */
struct html_table {
    struct text *page;
    const char *title;
    const char *headings[8]; /* up to a NULL */
    bool is_open;
};

/* One cell for each heading; any may be NULL. */
void html_row(struct html_table *table, const char *const *cells);
/* `remark` may be NULL. */
void html_table_end(const struct html_table *table, const char *remark);
