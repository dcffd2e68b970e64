/* A user's requests trade the slots that they brought, and get no other. */
#include "launcher/state/own_order.h"
#include "tests/unit/support.h"

#include <stdlib.h>

/*
 * A word for each waiter, by number: the letters of its user and its GRES, and then ! if somebody
 * waits at it, ^RANK or @SLOT. Returns each as NUMBER/TURN.
 */
static const char *ordered(const char *line)
{
    struct strv words = split(scratch, line, " "), order = {0};
    struct waiters waiters = {0};

    EACH_STRING (word, words) {
        const char *text = *word;
        int64_t number = word - words.at + 1, value = text[2] ? strtol(text + 3, NULL, 10) : 0;
        *PUSH(scratch, waiters.at, waiters.n) =
            (struct waiter){.number = number,
                            .uid = (uid_t)text[0],
                            .likeness = (uint32_t)text[1] << 16,
                            .asker.pid = text[2] == '!',
                            .rank = text[2] == '^' ? value : 0,
                            .slot = text[2] == '@' ? value : number};
    }
    const struct standing *standings = standings_by_arrival(scratch, &waiters);
    EACH (standing, standings, waiters.n)
        strv_add(scratch, &order,
                 format("%d/%d", (int)standing->waiter->number, (int)standing->turn));
    return joined(order);
}

TEST(slots_are_pooled_only_among_one_users_requests_for_the_same_gres)
{
    static const struct example examples[] = {
        {"", ""},
        {"ag bg ag", "1/1 2/2 3/3"},
        {"ag bg ag^1", "3/1 2/2 1/3"},
        {"ag bg ag!", "3/1 2/2 1/3"},
        {"bg ag ag^1", "1/1 3/2 2/3"},
        {"ag^1 ag^2 ag!", "3/1 2/2 1/3"},
        {"ag bg ag^1 bg^1", "3/1 4/2 1/3 2/4"},
        /* The earlier one yields its place, as the later one cannot have that. */
        {"ag bg ah^1", "2/2 3/3 1/1"},
        {"ag bg ah!", "2/2 3/3 1/1"},
        {"ag@3 bg", "2/2 1/3"},
    };

    expect_each(ordered, examples);
}
