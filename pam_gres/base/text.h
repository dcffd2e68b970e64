/* Strings: building them, listing them, and keeping users' text harmless. */
#pragma once

#include "pam_gres/base/pool.h"

/* A growing string. Running out of memory is remembered, and reported once by text_get(). */
struct text {
    struct pool *pool;
    char *data;
    size_t length, capacity;
    bool failed;
};

void text_add(struct text *text, const char *format, ...) PRINTF(2);
void text_add_bytes(struct text *text, const char *bytes, size_t length);
/* Adds the separator unless the text is still empty. */
void text_separate(struct text *text, const char *separator);
/* The string so far, or NULL if memory ran out. */
const char *text_get(const struct text *text);

/* A list of strings, which it does not copy. */
struct strv {
    const char **at;
    size_t n;
};

#define EACH_STRING(item, list) EACH (item, (list).at, (list).n)

/* These return 0 or -ENOMEM. A NULL item counts as a failed allocation. */
int strv_add(struct pool *pool, struct strv *list, const char *item);
int strv_add_new(struct pool *pool, struct strv *list, const char *item);
/* Appends the non-empty pieces between any of the separators. */
int strv_split(struct pool *pool, const char *text, const char *separators, struct strv *list);

bool strv_has(const struct strv *list, const char *item);
bool strv_within(const struct strv *inner, const struct strv *outer);
const char *strv_join(struct pool *pool, const struct strv *list, const char *separator);
/* Both put numbers in numeric order: nvidia2 before nvidia10. The first is for qsort(). */
int compare_naturally(const void *a, const void *b);
void strv_sort(struct strv *list);

/* Position of the word in a NULL-terminated table, in any letter case, or -1. */
int word_index(const char *const *words, const char *word);

/* Replaces control characters, bidirectional overrides and broken UTF-8 with '?'. */
void make_printable(char *text);
/* vsnprintf(), then the same. */
void format_printable(char *buffer, size_t size, const char *format, va_list args);

/* Folds the text into a running hash, for noticing changes. Start from 0. */
uint32_t hash_text(uint32_t hash, const char *text);
