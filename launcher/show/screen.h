/* Text for people: colour where a terminal takes it, and tables. Users' text stays text. */
#pragma once

#include "pam_gres/base/idset.h"
#include "pam_gres/base/text.h"

enum tint { PLAIN, BOLD, DIM, RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN };

struct screen {
    struct text text;
    bool colour, unicode;
    int width, height; /* 0 unless it is a terminal */
    int column;
};

/* An empty screen that suits stdout. */
struct screen screen_open(struct pool *pool);

/* Control characters become '?', newlines included. */
void screen_add(struct screen *screen, enum tint tint, const char *format, ...) PRINTF(3);
/* Adds blanks up to the column. */
void screen_move(struct screen *screen, int column);
void screen_end_line(struct screen *screen);
/* A whole line. */
#define screen_line(screen, ...) (screen_add((screen), __VA_ARGS__), screen_end_line(screen))
void screen_print(const struct screen *screen);

/* The columns that the text takes on a terminal. */
int text_width(const char *text);

/* The text; or if it is wider, its start and "...". It cuts the text itself. */
const char *cut_to_width(struct pool *pool, char *text, int width);

/* "1 core" or "2 cores". */
const char *counted(struct pool *pool, int64_t count, const char *noun);
/* "core 3" or "cores 3-5". */
const char *numbered(struct pool *pool, const char *noun, const struct idset *ids);

#define TABLE_COLUMNS 11

struct cell {
    const char *text; /* NULL for none */
    enum tint tint;
};

struct table_row {
    struct cell cells[TABLE_COLUMNS];
};

struct table {
    const char *headings[TABLE_COLUMNS]; /* one that starts with '>' aligns to the right */
    struct table_row *rows;
    size_t n_rows;
    bool cuts_last; /* its last column is cut at the edge of a terminal */
    int folded;     /* a column whose words go on in the next line at that edge; 0 for none */
};

/* Appends an empty row, and returns its cells. They move with the next row. */
struct cell *table_add_row(struct pool *pool, struct table *table);

/* Leaves out the columns in which no row has text. */
void screen_add_table(struct screen *screen, const struct table *table);
/* The same after a blank line and a title; nothing if the table has no rows. */
void screen_add_section(struct screen *screen, const char *title, const struct table *table);
