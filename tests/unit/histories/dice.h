/*
 * Random histories. $HISTORIES sets how many are tried, and $FIRST_HISTORY skips to one; history N
 * always has the seed N.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define STEPS 40

extern unsigned state_of_dice;

int roll(size_t sides);
#define ONE_OF(...) \
    ((const char *[]){__VA_ARGS__})[roll(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]

/* An assertion that names the seed. */
#define require(condition) require_at(__FILE__, __LINE__, #condition, (condition))
void require_at(const char *file, int line, const char *what, bool holds);

/* Lives each in a directory of its own. The last is $HISTORIES over the divisor. Returns how many.
 */
unsigned try_histories(void (*live)(void), unsigned divisor);
