#include "pam_gres/policy/condition.h"

#include <arpa/inet.h>
#include <fnmatch.h>

#include "pam_gres/base/quantity.h"

#define MINUTES_PER_DAY (24 * 60)

const char *const condition_names[] = {"User", "Service", "From", "Hours", "Group", NULL};

struct hours {
    int first_day, last_day; /* 0 is Monday */
    int from, until;         /* minutes of the day */
};

/* IPv4 is kept in its IPv6-mapped form, which is also how a dual-stack sshd may report it. */
struct network {
    unsigned char bytes[16];
    int64_t bits;
};

struct subject subject_at(const struct account *account, int64_t local_time)
{
    const int64_t day = (int64_t)MINUTES_PER_DAY;
    int64_t since_monday = local_time / 60 + 3 * day; /* 1970 began on a Thursday */

    return (struct subject){
        .account = *account,
        .minute_of_week = (int)(since_monday % (7 * day)),
        .in_group = account_in_group,
    };
}

static bool scan_day(const char **cursor, int *ret)
{
    static const char *const days[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};
    size_t length = strcspn(*cursor, "-/");

    for (int day = 0; day < 7; day++) {
        if (length >= 3 && strncasecmp(*cursor, days[day], length) == 0) {
            *cursor += length;
            *ret = day;
            return true;
        }
    }
    return false;
}

static bool scan_clock(const char **cursor, int *ret)
{
    int64_t hour, minute;

    if (!scan_number(cursor, &hour) || *(*cursor)++ != ':' || !scan_number(cursor, &minute) ||
        minute > 59 || hour > 24)
        return false;
    *ret = (int)(hour * 60 + minute);
    return *ret <= MINUTES_PER_DAY;
}

static bool parse_hours(const char *text, struct hours *hours)
{
    *hours = (struct hours){.last_day = 6, .until = MINUTES_PER_DAY};
    if (scan_day(&text, &hours->first_day)) {
        hours->last_day = hours->first_day;
        if (*text == '-' && (text++, !scan_day(&text, &hours->last_day)))
            return false;
        if (!*text)
            return true;
        if (*text++ != '/')
            return false;
    }
    return scan_clock(&text, &hours->from) && *text++ == '-' && scan_clock(&text, &hours->until) &&
           !*text && hours->from != hours->until;
}

static bool hours_include(const struct hours *hours, int minute_of_week)
{
    int day = minute_of_week / MINUTES_PER_DAY, minute = minute_of_week % MINUTES_PER_DAY;

    /* Hours that pass midnight belong to the day on which they begin. */
    if (hours->until < hours->from && minute < hours->until)
        day = (day + 6) % 7;
    else if (minute < hours->from || (hours->from < hours->until && minute >= hours->until))
        return false;
    return (day - hours->first_day + 7) % 7 <= (hours->last_day - hours->first_day + 7) % 7;
}

static bool parse_network(const char *text, struct network *network)
{
    char address[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "/%");
    const char *slash = strchr(text, '/');

    if (length >= sizeof(address))
        return false;
    memcpy(address, text, length);
    *network = (struct network){.bytes = {[10] = 0xff, [11] = 0xff}};

    bool v4 = inet_pton(AF_INET, address, network->bytes + 12) == 1;
    if (!v4 && inet_pton(AF_INET6, address, network->bytes) != 1)
        return false;
    network->bits = v4 ? 32 : 128;
    if (slash && !parse_number(slash + 1, network->bits, &network->bits))
        return false;
    network->bits += v4 ? 96 : 0;
    return true;
}

static bool from_matches(const char *pattern, const char *from)
{
    struct network network, address;

    if (!parse_network(pattern, &network))
        return fnmatch(pattern, from, FNM_CASEFOLD) == 0;
    if (!parse_network(from, &address))
        return false;
    for (int bit = 0; bit < network.bits; bit++)
        if ((network.bytes[bit / 8] ^ address.bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

int condition_check(enum condition_kind kind, const char *item, struct error *error)
{
    struct network network;
    struct hours hours;

    item += *item == '!';
    if (!*item)
        return fail(error, EINVAL, "an item of the list is empty");
    if (kind == IF_HOURS && !parse_hours(item, &hours))
        return fail(error, EINVAL, "'%.60s' is not like Mon-Fri/08:00-18:00, Sat or 22:00-06:00",
                    item);

    bool numeric = strchr(item, '/') || !item[strspn(item, "0123456789.")];
    if (kind == IF_FROM && numeric && !parse_network(item, &network))
        return fail(error, EINVAL, "'%.60s' is not an address or a network such as 192.0.2.0/24",
                    item);
    return 0;
}

static int item_matches(enum condition_kind kind, const char *item, const struct subject *subject,
                        struct error *error)
{
    struct hours hours;

    switch (kind) {
    case IF_USER:
        return fnmatch(item, subject->account.name, FNM_NOESCAPE) == 0;
    case IF_SERVICE:
        return strcaseeq(item, subject->service);
    case IF_FROM:
        return from_matches(item, subject->from);
    case IF_HOURS:
        return parse_hours(item, &hours) && hours_include(&hours, subject->minute_of_week);
    default:
        return subject->in_group(&subject->account, item, error);
    }
}

int condition_holds(enum condition_kind kind, const struct strv *items,
                    const struct subject *subject, struct error *error)
{
    bool has_plain = false, plain_matches = false;

    if (!items->n)
        return 1;
    if ((kind == IF_SERVICE && !subject->service) || (kind == IF_FROM && !subject->from))
        return 0;
    EACH_STRING (item, *items) {
        bool negated = **item == '!';
        if (!negated && plain_matches)
            continue;
        int r = item_matches(kind, *item + negated, subject, error);
        if (r < 0)
            return r;
        if (negated && r)
            return 0;
        has_plain |= !negated;
        plain_matches |= r != 0;
    }
    return plain_matches || !has_plain;
}
