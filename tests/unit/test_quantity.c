/* Counts, sizes and times. */
#include "tests/unit/support.h"

#include "pam_gres/base/quantity.h"

static const char *parsed(int (*parse)(const char *, int64_t *, struct error *), const char *text)
{
    int64_t value;

    return parse(text, &value, &problem) < 0 ? NULL : format("%lld", (long long)value);
}

static const char *count(const char *text)
{
    return parsed(parse_count, text);
}

static const char *size(const char *text)
{
    return parsed(parse_size, text);
}

static const char *duration(const char *text)
{
    return parsed(parse_duration, text);
}

TEST(counts)
{
    static const struct example examples[] = {
        {"0", "0"},
        {"2k", "2048"},
        {"2KiB", "2048"},
        {"2KB", "2000"},
        {"3M", "3145728"},
        {"1P", "1125899906842624"},
        {"", FAILS "not a count"},
        {"-1", FAILS "not a count"},
        {"2x", FAILS "not a count"},
        {"2Kx", FAILS "not a count"},
        {"8192P", FAILS "not a count"},
        {"9223372036854775808", FAILS "not a count"},
    };
    expect_each(count, examples);
}

TEST(sizes)
{
    static const struct example examples[] = {
        {"512", "536870912"},      {"16G", "17179869184"},
        {"2gb", "2147483648"},     {"4K", "4096"},
        {"0", FAILS "not a size"}, {"1.5G", FAILS "not a size"},
        {"G", FAILS "not a size"},
    };
    expect_each(size, examples);
    expect(format_size(scratch, 1 << 30), "1G");
    expect(format_size(scratch, 1536 << 20), "1.5G");
    expect(format_size(scratch, 100 << 20), "100M");
}

TEST(durations)
{
    static const struct example examples[] = {
        {"5", "300"},
        {"5:30", "330"},
        {"1:02:03", "3723"},
        {"1-12", "129600"},
        {"1-0:30", "88200"},
        {"2-01:00:05", "176405"},
        {"30s", "30"},
        {"90m", "5400"},
        {"4H", "14400"},
        {"2d", "172800"},
        {"1h30m", "5400"},
        {"1.5h", "5400"},
        {"0.5d", "43200"},
        {"1.1h", "3960"},
        {"0.3333333333333333333333h", "1200"},
        {"0.1s", "1"},
        {"1w", "604800"},
        {"1.5W2d0.5m", "1080030"},
        {"1.5", FAILS "not a time"},
        {"1,5h", FAILS "1.5h"},
        {"1.5.5h", FAILS "not a time"},
        {"1.5:00", FAILS "not a time"},
        {"1d1w", FAILS "not a time"},
        {"1s1s", FAILS "not a time"},
        {"522w", FAILS "ten years"},
        {"315360000.99999999999w", FAILS "ten years"},
        {"", FAILS "not a time"},
        {"1:", FAILS "not a time"},
        {"1-", FAILS "not a time"},
        {"-5", FAILS "not a time"},
        {"1:2:3:4", FAILS "not a time"},
        {"30m1h", FAILS "not a time"},
        {"1h30", FAILS "not a time"},
        {"3651d", FAILS "ten years"},
        {"99999999999999999d", FAILS "not a time"},
    };
    expect_each(duration, examples);
    expect(format_duration(scratch, -3), "0s");
    expect(format_duration(scratch, 330), "5m30s");
    expect(format_duration(scratch, 7530), "2h05m");
    expect(format_duration(scratch, 3600), "1h");
    expect(format_duration(scratch, 273600), "3d04h");
    expect(format_duration(scratch, 1209600), "14d");
}
