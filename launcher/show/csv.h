/* CSV as in RFC 4180, in which no text can become a spreadsheet's formula. */
#pragma once

#include "pam_gres/base/text.h"

/* Appends a line. A cell may be NULL. */
void csv_add_row(struct text *csv, const char *const *cells, size_t count);
#define CSV_ROW(csv, ...) \
    csv_add_row((csv), (const char *[]){__VA_ARGS__}, ARRAY_SIZE(((const char *[]){__VA_ARGS__})))
