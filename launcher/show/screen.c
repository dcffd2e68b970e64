#include "launcher/show/screen.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "launcher/util/fatal_pool.h"

#define COLUMN_GAP 2
#define SHORTEST_CUT 12
#define NARROWEST_FOLD 24

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

struct screen screen_open(struct pool *pool)
{
    const char *locale =
        or_else(variable("LC_ALL"), or_else(variable("LC_CTYPE"), variable("LANG")));
    struct winsize size = {0};

    (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct screen){
        .text = {.pool = pool},
        .colour = isatty(STDOUT_FILENO) && !variable("NO_COLOR") && !streq(getenv("TERM"), "dumb"),
        .unicode = locale && (strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8")),
        .width = size.ws_col,
        .height = size.ws_row,
    };
}

int text_width(const char *text)
{
    static locale_t utf8;
    mbstate_t state = {0};
    wchar_t character;
    int width = 0;

    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        length = mbrtowc(&character, text, left, &state);
        int columns = length <= left ? wcwidth(character) : -1;
        if (length > left) {
            length = 1;
            state = (mbstate_t){0};
        }
        width += columns < 0 ? 1 : columns;
    }
    (void)uselocale(before);
    return width;
}

const char *counted(struct pool *pool, int64_t count, const char *noun)
{
    return pool_printf(pool, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *numbered(struct pool *pool, const char *noun, const struct idset *ids)
{
    return pool_printf(pool, "%s%s %s", noun, idset_count(ids) == 1 ? "" : "s",
                       idset_format(pool, ids));
}

void screen_add(struct screen *screen, enum tint tint, const char *format, ...)
{
    static const int codes[] = {[BOLD] = 1,    [DIM] = 2,   [RED] = 31,     [GREEN] = 32,
                                [YELLOW] = 33, [BLUE] = 34, [MAGENTA] = 35, [CYAN] = 36};
    va_list args;

    va_start(args, format);
    char *piece = pool_vprintf(screen->text.pool, format, args);
    va_end(args);
    make_printable(piece);
    if (screen->colour && tint != PLAIN && *piece)
        text_add(&screen->text, "\033[%dm%s\033[0m", codes[tint], piece);
    else
        text_add(&screen->text, "%s", piece);
    screen->column += text_width(piece);
}

void screen_move(struct screen *screen, int column)
{
    screen_add(screen, PLAIN, "%*s", (int)max_of(column - screen->column, 0), "");
}

void screen_end_line(struct screen *screen)
{
    text_add(&screen->text, "\n");
    screen->column = 0;
}

void screen_print(const struct screen *screen)
{
    (void)fputs(text_get(&screen->text), stdout);
}

struct cell *table_add_row(struct pool *pool, struct table *table)
{
    return PUSH(pool, table->rows, table->n_rows)->cells;
}

static char *cell_text(struct pool *pool, const struct cell *cell)
{
    return printable_copy(pool, or_else(cell->text, ""));
}

const char *cut_to_width(struct pool *pool, char *text, int width)
{
    if (text_width(text) <= width)
        return text;
    /* Whole characters go: UTF-8 continues one with the bytes 10xxxxxx. */
    for (char *end = strchr(text, '\0'); text_width(text) > width - (int)strlen("..."); *end = '\0')
        while ((*--end & 0xc0) == 0x80)
            continue;
    return pool_printf(pool, "%s...", text);
}

static void add_cells(struct screen *screen, const struct table *table, const int *widths,
                      const struct cell *cells)
{
    struct pool *pool = screen->text.pool;

    for (int i = 0, start = 0; i < TABLE_COLUMNS; i++) {
        if (!widths[i])
            continue;
        char *text = cell_text(pool, &cells[i]);
        bool is_last = i + 1 == TABLE_COLUMNS || !table->headings[i + 1];
        if (*text)
            screen_move(screen, table->headings[i][0] == '>' ? start + widths[i] - text_width(text)
                                                             : start);
        screen_add(screen, cells[i].tint, "%s",
                   is_last && table->cuts_last && screen->width
                       ? cut_to_width(pool, text, (int)max_of(screen->width - start, SHORTEST_CUT))
                       : text);
        start += widths[i] + COLUMN_GAP;
    }
    screen_end_line(screen);
}

/* Ends the text after the last word that fits, and returns the rest; NULL if there is none. */
static char *break_line(char *text, int width)
{
    char *blank = (int)strlen(text) > width ? memrchr(text, ' ', (size_t)width + 1) : NULL;

    if (blank)
        *blank++ = '\0';
    return blank;
}

static void add_row(struct screen *screen, const struct table *table, const int *widths,
                    struct table_row row)
{
    int folded = screen->width ? table->folded : 0;
    char *rest = folded ? cell_text(screen->text.pool, &row.cells[folded]) : NULL;

    do {
        if (rest) {
            row.cells[folded].text = rest;
            rest = break_line(rest, widths[folded]);
        }
        add_cells(screen, table, widths, row.cells);
        row = (struct table_row){0};
    } while (rest);
}

/* What the other columns leave of the terminal. */
static int room_to_fold(const struct screen *screen, const struct table *table, const int *widths)
{
    int64_t room = screen->width;

    for (int i = 0; i < TABLE_COLUMNS; i++)
        if (widths[i] && i != table->folded)
            room -= COLUMN_GAP + (i < table->folded ? widths[i] : min_of(widths[i], SHORTEST_CUT));
    return (int)max_of(room, NARROWEST_FOLD);
}

void screen_add_table(struct screen *screen, const struct table *table)
{
    struct cell headings[TABLE_COLUMNS] = {0};
    int widths[TABLE_COLUMNS] = {0};

    for (int i = 0; i < TABLE_COLUMNS && table->headings[i]; i++) {
        headings[i] = (struct cell){table->headings[i] + (table->headings[i][0] == '>'), BOLD};
        EACH (row, table->rows, table->n_rows)
            widths[i] =
                (int)max_of(widths[i], text_width(cell_text(screen->text.pool, &row->cells[i])));
        if (widths[i])
            widths[i] = (int)max_of(widths[i], text_width(headings[i].text));
    }
    if (table->folded && screen->width)
        widths[table->folded] =
            (int)min_of(widths[table->folded], room_to_fold(screen, table, widths));
    if (table->n_rows)
        add_cells(screen, table, widths, headings);
    EACH (row, table->rows, table->n_rows)
        add_row(screen, table, widths, *row);
}

void screen_add_section(struct screen *screen, const char *title, const struct table *table)
{
    if (!table->n_rows)
        return;
    screen_end_line(screen);
    screen_line(screen, YELLOW, "%s", title);
    screen_add_table(screen, table);
}
