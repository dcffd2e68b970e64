/* The policy file: what it takes, and which line gives a login each setting. */
#include "tests/unit/support.h"

#include "launcher/common/policy.h"

#define AT(day, hour, minute) (((day)*24 + (hour)) * 60 + (minute))
enum { MON, TUE, WED, THU, FRI, SAT, SUN };

static struct subject who;

static int in_group(const struct account *account, const char *group, struct error *error)
{
    (void)account;
    if (streq(group, "down"))
        return fail(error, EIO, "the directory is down");
    return streq(group, "students") || streq(group, "domain users");
}

static void be_ada(const char *from, int minute)
{
    who = (struct subject){.account.name = "ada",
                           .service = "sshd",
                           .from = from,
                           .minute_of_week = minute,
                           .in_group = in_group};
}

/* The settings that are not defaults, as Name=value@line. */
static const char *resolve(const char *text)
{
    struct text result = {.pool = scratch};
    struct settings settings;
    struct policy policy;

    if (policy_of(text, &policy) < 0 || policy_resolve(&policy, &who, &settings, &problem) < 0)
        return NULL;
    for (int id = 0; id < N_SETTINGS; id++) {
        if (!settings.of[id].line)
            continue;
        text_separate(&result, " ");
        text_add(&result, "%s=%lld@%u", setting_name(id), (long long)settings.of[id].value,
                 settings.of[id].line);
    }
    return text_get(&result);
}

static const char *matches(const char *conditions)
{
    const char *settings = resolve(format("Match %s Pin=off", conditions));

    if (!settings)
        return NULL;
    return *settings ? "yes" : "no";
}

TEST(every_setting)
{
    static const struct example examples[] = {
        {"", ""},
        {"Exempt=yes", "Exempt=1@1"},
        {"NoGrant=deny", "NoGrant=1@1"},
        {"NoGrant=shared", "NoGrant=2@1"},
        {"NoGrant=lease:gpu:1g.5gb:1", "NoGrant=3@1"},
        {"Several=oldest Pin=near", "Several=1@1 Pin=1@1"},
        {"Several=all Pin=off", "Several=2@1 Pin=2@1"},
        {"LoginMemory=1G", "LoginMemory=1073741824@1"},
        {"MaxGRES=gpu:1,shard:0", "MaxGRES=1@1"},
        {"MaxTime=24h DefaultTime=30 IdleTime=none",
         "MaxTime=86400@1 DefaultTime=1800@1 IdleTime=0@1"},
        {"Scope=own VisibleDevices=uuid KillGrace=3s",
         "Scope=1@1 VisibleDevices=2@1 KillGrace=3@1"},
        {"IdleLoad=10", "IdleLoad=10@1"},
        {"KillGrace=10m Queue=fair", "KillGrace=600@1 Queue=1@1"},
        {"Scheduler=none", "Scheduler=0@1"},
        {"Scheduler=torque Mode=audit", "Scheduler=3@1 Mode=1@1"},
        {"Scheduler=auto", "Scheduler=-1@1"},
        {"SharedCores=2/socket", "SharedCores=2@1"},
        {"SharedCores=unbound", "SharedCores=-1@1"},
        {"SharedCores=2", "SharedCores=-2@1"},
        {"SchedulerPath=/opt/bin SlurmConf=/opt/slurm.conf", "SchedulerPath=1@1 SlurmConf=1@1"},
        {"\xef\xbb\xbf# c\r\n\tmatch\tuser = ada  maxtime\t= 1h\r\nPIN=Near",
         "Pin=1@3 MaxTime=3600@2"},
    };
    be_ada("", 0);
    expect_each(resolve, examples);
}

TEST(defaults)
{
    struct settings settings = settings_default();
    struct strv texts = {0};

    EACH (setting, settings.of, N_SETTINGS)
        strv_add(scratch, &texts, setting->text);
    expect(joined(texts),
           "no auto newest allocation job none none none none none none 14d 96 auto auto 10s auto "
           "enforce auto auto auto auto none arrival auto enforce");
    assert_int_equal(settings.of[SET_KILL_GRACE].value, 10);
    assert_null(setting_text(&settings, SET_MAX_GRES));
}

TEST(errors_name_file_and_line)
{
    static const struct example examples[] = {
        {"\nPinn=off", FAILS "policy:2: Pinn=: there is no such key"},
        {"Pin=of", FAILS "policy:1: Pin=: 'of' is not one of: allocation, near, off"},
        {"Pin=off\nPin=of", FAILS "policy:2: "},
        {"IdleLoad=101", FAILS "policy:1: IdleLoad="},
        {"Match User=ada Monitors=btop", FAILS "for the whole node"},
        {"NoGrant=lease:", FAILS "not a GRES list"},
        {"NoGrant=allow", FAILS "not deny, shared"},
        {"KillGrace=10", FAILS "a bare number is minutes"},
        {"KillGrace=61m", FAILS "over the limit of 1h"},
        {"SharedCores=0/socket", FAILS "like 2/socket"},
        {"SlurmConf=slurm.conf", FAILS "not an absolute path"},
        {"User=ada Pin=off", FAILS "start the line with Match"},
        {"Mtach User=ada", FAILS "expected Key=Value or Match"},
        {"Match Pin=off", FAILS "Match needs one of"},
        {"Match User=ada\n  Pin=off", FAILS "policy:1: Match has no setting"},
        {"Match User=ada Mode=audit", FAILS "for the whole node"},
        {"Match User=a User=b Pin=off", FAILS "twice"},
        {"Match User=a,,b Pin=off", FAILS "empty"},
        {"Match From=192.0.2.0/33 Pin=off", FAILS "not an address"},
        {"Match From=192.0.2 Pin=off", FAILS "not an address"},
        {"Match Hours=8-18 Pin=off", FAILS "not like Mon-Fri"},
        {"Match Hours=Mon/08:00-24:01 Pin=off", FAILS "not like Mon-Fri"},
    };
    expect_each(resolve, examples);
}

TEST(conditions_alone_and_together)
{
    static const struct example examples[] = {
        {"User=bob,ada", "yes"},
        {"User=ad", "no"},
        {"User=a*", "yes"},
        {"User=!bob", "yes"},
        {"User=a*,!ada", "no"},
        {"Service=login,sshd", "yes"},
        {"Service=!sshd", "no"},
        {"Group=staff", "no"},
        {"Group=\"domain users\"", "yes"},
        {"Group=staff,\"domain users\"", "yes"},
        {"Group=students,!\"domain users\"", "no"},
        {"From=192.0.2.0/24", "yes"},
        {"From=192.0.2.128/25", "no"},
        {"From=192.0.2.7", "yes"},
        {"From=192.0.2.*", "yes"},
        {"From=192.0.0.0/16,!192.0.2.7", "no"},
        {"From=2001:db8::/32", "no"},
        {"User=ada Group=students Service=sshd From=192.0.2.0/24 Hours=Tue", "yes"},
        {"User=ada Group=students Service=sshd From=192.0.2.0/24 Hours=Wed", "no"},
    };
    be_ada("192.0.2.7", AT(TUE, 9, 0));
    expect_each(matches, examples);
}

TEST(from_in_every_form)
{
    be_ada("::ffff:192.0.2.7", 0);
    expect(matches("From=192.0.2.0/24"), "yes");
    be_ada("fe80::1%eth0", 0);
    expect(matches("From=fe80::/10"), "yes");
    be_ada("Login1.example.org", 0);
    expect(matches("From=login*.example.org"), "yes");
    expect(matches("From=0.0.0.0/0"), "no");
    /* A question about the user, not about a login. */
    who.service = who.from = NULL;
    expect(matches("From=!192.0.2.7"), "no");
    expect(matches("Service=!cron"), "no");
}

TEST(hours)
{
    static const struct {
        const char *hours;
        int minute;
        const char *expected;
    } examples[] = {
        {"Mon-Fri/08:00-18:00", AT(MON, 8, 0), "yes"},
        {"Mon-Fri/08:00-18:00", AT(FRI, 17, 59), "yes"},
        {"Mon-Fri/08:00-18:00", AT(FRI, 18, 0), "no"},
        {"Mon-Fri/08:00-18:00", AT(SAT, 9, 0), "no"},
        {"Fri/22:00-06:00", AT(FRI, 23, 0), "yes"},
        {"Fri/22:00-06:00", AT(SAT, 5, 59), "yes"},
        {"Fri/22:00-06:00", AT(FRI, 5, 0), "no"},
        {"Fri/22:00-06:00", AT(SAT, 6, 0), "no"},
        {"Sun/22:00-06:00", AT(MON, 1, 0), "yes"},
        {"18:00-24:00", AT(SUN, 23, 59), "yes"},
        {"saturday-Mon", AT(SUN, 12, 0), "yes"},
        {"Sat-Mon", AT(TUE, 0, 0), "no"},
        {"!Sat,!Sun", AT(THU, 0, 0), "yes"},
    };
    EACH (example, examples, ARRAY_SIZE(examples)) {
        be_ada("", example->minute);
        expect_at(__FILE__, __LINE__, example->hours, matches(format("Hours=%s", example->hours)),
                  example->expected);
    }
    /* 2024-01-03 10:30 was a Wednesday. */
    assert_int_equal(subject_at(&who.account, 1704277800).minute_of_week, AT(WED, 10, 30));
}

TEST(first_match_wins_for_each_setting)
{
    be_ada("", 0);
    expect(resolve("MaxTime=24h Pin=near\n"
                   "Match User=bob MaxTime=1s\n"
                   "Match Group=students MaxTime=4h\n"
                   "Match User=ada MaxTime=8h IdleTime=30m\n"
                   "Pin=off\n"),
           "Pin=1@1 MaxTime=14400@3 IdleTime=1800@4");
    expect(resolve("MaxTime=24h\nMatch User=ada MaxTime=none"), "MaxTime=0@2");
}

TEST(a_failed_group_lookup_is_an_error)
{
    static const struct example examples[] = {
        {"\nMatch Group=down Exempt=yes", FAILS "policy:2: the directory is down"},
        {"Match Group=!down NoGrant=shared", FAILS "the directory is down"},
        {"Match Group=down Exempt=no\nMatch User=ada Exempt=yes", FAILS "the directory is down"},
        {"Match Group=down User=bob Pin=off", ""},
        {"Match User=ada Exempt=yes\nMatch Group=down Pin=off", "Exempt=1@1"},
    };
    struct account root;

    be_ada("", 0);
    expect_each(resolve, examples);
    expect_ok(account_by_uid(scratch, 0, &root, &problem));
    assert_int_equal(account_in_group(&root, "root", &problem), 1);
    expect_error(account_in_group(&root, "pam-gres-no-such", &problem), "group 'pam-gres-no-such'");
}

TEST(only_a_missing_file_gives_the_defaults)
{
    struct policy policy;

    expect_ok(policy_load(scratch, "missing", &policy, &problem));
    assert_int_equal(policy.stamp, 0);
    put_link("dangling", "missing");
    expect_error(policy_load(scratch, "dangling", &policy, &problem), "cannot read dangling");
    put_file("open", "Exempt=yes");
    assert_int_equal(chmod("open", 0666), 0);
    expect_error(policy_load(scratch, "open", &policy, &problem), "not trusted");
    expect_error(policy_of("Exempt=yes\nTypo=1", &policy), "policy:2");
    assert_int_equal(policy.everyone.of[SET_EXEMPT].value, 0);
}
