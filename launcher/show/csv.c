#include "launcher/show/csv.h"

/* Some spreadsheets split at semicolons, quoted or not, so what follows one is guarded too. */
static void add_cell(struct text *csv, const char *cell)
{
    char *text = pool_strdup(csv->pool, or_else(cell, ""));
    const char *quote = strpbrk(text, ",;\" ") ? "\"" : "";
    bool at_start = true;

    make_printable(text);
    text_add(csv, "%s", quote);
    for (const char *letter = text; *letter; letter++) {
        if (at_start && strchr("=+-@", *letter))
            text_add(csv, "'");
        text_add(csv, *letter == '"' ? "\"%c" : "%c", *letter);
        at_start = *letter == ';' || (at_start && (*letter == ' ' || *letter == '"'));
    }
    text_add(csv, "%s", quote);
}

void csv_add_row(struct text *csv, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        add_cell(csv, cells[i]);
        text_add(csv, i + 1 < count ? "," : "\r\n");
    }
}
