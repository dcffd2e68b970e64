#include "pam_gres/base/text.h"

#include <stdio.h>
#include <stdlib.h>

static bool text_reserve(struct text *text, size_t more)
{
    if (text->failed || text->length + more < text->capacity)
        return !text->failed;

    size_t capacity = (text->length + more) * 2 + 64;
    char *grown = pool_alloc(text->pool, capacity, 1);
    text->failed = !grown;
    if (!grown)
        return false;
    if (text->length)
        memcpy(grown, text->data, text->length);
    text->data = grown;
    text->capacity = capacity;
    return true;
}

void text_add_bytes(struct text *text, const char *bytes, size_t length)
{
    if (!text_reserve(text, length))
        return;
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *format, ...)
{
    va_list args;

    /* What does not fit in the room that is left is formatted again. */
    for (int length = 0; text_reserve(text, (size_t)length);) {
        size_t room = text->capacity - text->length;
        va_start(args, format);
        length = vsnprintf(text->data + text->length, room, format, args);
        va_end(args);
        text->failed = length < 0;
        if (length >= 0 && (size_t)length < room) {
            text->length += (size_t)length;
            return;
        }
    }
}

void text_separate(struct text *text, const char *separator)
{
    if (text->length)
        text_add_bytes(text, separator, strlen(separator));
}

const char *text_get(const struct text *text)
{
    return text->failed ? NULL : or_else(text->data, "");
}

int strv_add(struct pool *pool, struct strv *list, const char *item)
{
    const char **slot = item ? PUSH(pool, list->at, list->n) : NULL;
    if (!slot)
        return -ENOMEM;
    *slot = item;
    return 0;
}

int strv_add_new(struct pool *pool, struct strv *list, const char *item)
{
    return strv_has(list, item) ? 0 : strv_add(pool, list, item);
}

int strv_split(struct pool *pool, const char *text, const char *separators, struct strv *list)
{
    char *copy = pool_strdup(pool, text), *rest = NULL;
    if (!copy)
        return -ENOMEM;
    for (char *piece = strtok_r(copy, separators, &rest); piece;
         piece = strtok_r(NULL, separators, &rest))
        if (strv_add(pool, list, piece) < 0)
            return -ENOMEM;
    return 0;
}

bool strv_has(const struct strv *list, const char *item)
{
    EACH_STRING (candidate, *list)
        if (streq(*candidate, item))
            return true;
    return false;
}

bool strv_within(const struct strv *inner, const struct strv *outer)
{
    EACH_STRING (item, *inner)
        if (!strv_has(outer, *item))
            return false;
    return true;
}

const char *strv_join(struct pool *pool, const struct strv *list, const char *separator)
{
    struct text joined = {.pool = pool};

    EACH_STRING (item, *list) {
        text_separate(&joined, separator);
        text_add_bytes(&joined, *item, strlen(*item));
    }
    return text_get(&joined);
}

int compare_naturally(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

void strv_sort(struct strv *list)
{
    if (list->n)
        qsort(list->at, list->n, sizeof(list->at[0]), compare_naturally);
}

int word_index(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcaseeq(words[i], word))
            return i;
    return -1;
}

static bool is_printable(uint32_t point)
{
    bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool invalid = (point >= 0xd800 && point < 0xe000) || (point >= 0xfdd0 && point <= 0xfdef) ||
                   (point & 0xfffe) == 0xfffe || point > 0x10ffff;
    return !control && !reorders && !invalid;
}

/* Length of the printable UTF-8 character at the start of the text, or 0. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};

    if (text[0] < 0x80)
        return is_printable(text[0]);
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;

    size_t length = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);
    uint32_t point = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    return point >= lowest[length] && is_printable(point) ? length : 0;
}

void make_printable(char *text)
{
    while (*text) {
        size_t length = printable_length((const unsigned char *)text);
        if (length)
            text += length;
        else
            *text++ = '?';
    }
}

void format_printable(char *buffer, size_t size, const char *format, va_list args)
{
    (void)vsnprintf(buffer, size, format, args);
    make_printable(buffer);
}

uint32_t hash_text(uint32_t hash, const char *text)
{
    /* FNV-1a, with the terminator hashed so that "ab","c" differs from "a","bc". */
    hash ^= 2166136261U;
    do
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    while (*text++);
    return hash;
}
