#include "tests/unit/histories/dice.h"

#include <stdlib.h>

#include "tests/unit/support.h"

unsigned state_of_dice;
static unsigned seed;

void require_at(const char *file, int line, const char *what, bool holds)
{
    if (holds)
        return;
    print_error("history %u breaks: %s\n", seed, what);
    _fail(file, line);
}

int roll(size_t sides)
{
    state_of_dice = state_of_dice * 1664525 + 1013904223;
    return (int)((state_of_dice >> 8) % sides);
}

unsigned try_histories(void (*live)(void), unsigned divisor)
{
    unsigned count = (unsigned)strtoul(or_else(getenv("HISTORIES"), "100"), NULL, 10) / divisor;
    unsigned first = (unsigned)strtoul(or_else(getenv("FIRST_HISTORY"), "1"), NULL, 10);

    for (seed = first; seed <= count; seed++) {
        state_of_dice = seed * 2654435761U;
        put_file(format("%u/.keep", seed), "");
        assert_int_equal(chdir(format("%u", seed)), 0);
        live();
        assert_int_equal(chdir(".."), 0);
        pool_free(scratch);
    }
    return seed - first;
}
