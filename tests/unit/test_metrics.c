/* The text of `gres metrics`. */
#include "launcher/cli/metrics.h"
#include "launcher/records/write_tallies.h"
#include "launcher/show/prometheus.h"
#include "tests/unit/support.h"

TEST(a_label_stays_text_and_equal_labels_add_up)
{
    struct metric metric = {.name = "x_total", .help = "X."};
    struct text text = {.pool = scratch};

    metric_add(scratch, &metric, 1, ARGV("user", "a\"} 1\nb\\\xff"));
    metric_add(scratch, &metric, 85899345920.0, ARGV("user", "b", "type", "t"));
    metric_add(scratch, &metric, 1, ARGV("user", "b", "type", "t"));
    metric_write(&text, &metric);
    expect(text_get(&text), "# HELP x_total X.\n# TYPE x_total counter\n"
                            "x_total{user=\"a\\\"} 1?b\\\\?\"} 1\n"
                            "x_total{user=\"b\",type=\"t\"} 85899345921\n");
}

static bool is_enforced(const char *code, bool audit)
{
    struct measurements measured = {.health.pool = scratch, .audit = audit};

    finding_add(&measured.health, SEVERITY_ERROR, code, NOWHERE, "bad");
    return strstr(metrics_format(scratch, &measured), "\ngres_logins_enforced 1\n");
}

TEST(only_what_lets_a_login_past_is_not_enforcing)
{
    assert_true(is_enforced("gpu-lost", false));
    assert_false(is_enforced("gpu-lost", true) || is_enforced("pam-order", false) ||
                 is_enforced("sshd-pam", false) || is_enforced("not-set-up", false));
}

TEST(what_is_unknown_is_left_out)
{
    struct measurements measured = {.contact.failed = 5, .monotonic_now = 9 * USEC_PER_SEC};
    const char *text = metrics_format(scratch, &measured);

    assert_true(strstr(text, "\ngres_scheduler_unanswered 1\n") && !strstr(text, "age") &&
                !strstr(text, "refused"));
    measured.contact.answered = 2 * USEC_PER_SEC;
    text = metrics_format(scratch, &measured);
    assert_true(strstr(text, "age_seconds 7\n") && strstr(text, "\ngres_scheduler_unanswered 0\n"));
}

TEST(refusals_have_their_reasons)
{
    struct refusals refusals = {0};

    refusals_add(scratch, &refusals, "no_grant");
    refusals_add(scratch, &refusals, NULL);
    refusals_add(scratch, &refusals, "no_grant");
    const char *text = metrics_format(scratch, &(struct measurements){.refusals = &refusals});
    assert_non_null(strstr(text, "total{reason=\"no_grant\"} 2\n"));
    assert_non_null(strstr(text, "total{reason=\"gresd\"} 0\n"));
    assert_non_null(strstr(text, "total{reason=\"unknown\"} 1\n"));
}
