/* What one login gets, given the policy and what its user holds. */
#include "tests/unit/support.h"

#include "launcher/fence/suspension.h"
#include "pam_gres/policy/decision.h"

static struct holdings held;
static struct node node;
static const char *from;
static struct decision decision;

static struct grant *add_job(const char *id, int64_t start, const char *cpus, const char *bound)
{
    struct grant *grant = PUSH(scratch, held.grants, held.n_grants);

    *grant = (struct grant){
        .id = id, .state = GRANT_ACTIVE, .start = start, .cpus = ids(cpus), .memory = 2 << 20};
    *PUSH(scratch, grant->gres, grant->n_gres) = (struct gres){
        .name = "gpu", .files = split(scratch, format("/dev/g%s", id), ","), .cpus = ids(bound)};
    return grant;
}

static void start_over(enum source source)
{
    held = (struct holdings){0};
    node.source = source;
    from = NULL;
}

static const char *decide_as(const char *service, const char *text)
{
    static const char *const verdicts[] = {"deny", "exempt", "fence", "lease"};
    const struct scope *scope = &decision.scope;
    struct policy policy;

    expect_ok(policy_of(text, &policy));
    expect_ok(decide_login(scratch, &policy.everyone, &node, &held, service_role(service), from,
                           &decision));
    if (decision.verdict != VERDICT_GRANT)
        return verdicts[decision.verdict];
    return format("%s: %s [%s] %dM%s", joined(scope->grants), joined(scope->files),
                  ids_text(scope->cpus), (int)(scope->memory >> 20), scope->stays ? " stays" : "");
}

static const char *decide(const char *text)
{
    return decide_as("sshd", text);
}

TEST(without_a_grant)
{
    static const struct example local[] = {{"", "fence"},
                                           {"NoGrant=deny", "deny"},
                                           {"NoGrant=lease:gpu", "lease"},
                                           {"NoGrant=deny Exempt=yes", "exempt"}};
    static const struct example scheduled[] = {
        {"", "deny"}, {"NoGrant=shared", "fence"}, {"NoGrant=lease:gpu", "deny"}};

    start_over(SOURCE_LOCAL);
    expect_each(decide, local);
    start_over(SOURCE_TORQUE);
    expect_each(decide, scheduled);
    start_over(SOURCE_SLURM);
    expect_each(decide, scheduled);
}

TEST(only_logins_need_a_grant)
{
    start_over(SOURCE_SLURM);
    expect(decide_as("login", ""), "deny");
    expect(decide_as("cron", ""), "fence");
    expect(decide_as("atd", ""), "fence");
    expect(decide_as("systemd-user", ""), "fence");
    assert_int_equal(service_role("sudo"), ROLE_NONE);
}

static const char *decide_on_page(const char *text)
{
    static const char *const verdicts[] = {"deny", "exempt", "fence", "lease", "grant"};
    struct subject subject = {.account.name = "ana", .service = "cockpit", .from = ""};
    struct settings settings;
    struct policy policy;

    expect_ok(policy_of(text, &policy));
    expect_ok(policy_resolve(&policy, &subject, &settings, &problem));
    expect_ok(
        decide_login(scratch, &settings, &node, &held, service_role("cockpit"), NULL, &decision));
    return format("%s%s", verdicts[decision.verdict], decision.scope.stays ? " stays" : "");
}

TEST(a_login_to_cockpit_takes_no_lease_and_needs_none)
{
    static const struct example local[] = {
        {"", "fence stays"},
        {"NoGrant=deny", "fence stays"},
        {"NoGrant=lease:gpu", "fence stays"},
        {"Match User=ana NoGrant=deny", "fence stays"},
        {"Match Service=cockpit NoGrant=lease:gpu", "fence stays"},
        {"Match Service=sshd,cockpit NoGrant=deny", "deny"},
        {"Match Service=Cockpit NoGrant=deny", "deny"},
        {"Match Service=!cron NoGrant=deny", "deny"},
        {"Match User=ben Service=cockpit NoGrant=deny", "fence stays"},
        {"Match User=ana NoGrant=lease:gpu\nMatch Service=cockpit NoGrant=deny", "deny"},
        {"Match User=ana NoGrant=shared\nMatch Service=cockpit NoGrant=deny", "fence stays"},
    };
    static const struct example scheduled[] = {
        {"", "deny"},
        {"NoGrant=lease:gpu", "deny"},
        {"Match Service=cockpit NoGrant=shared", "fence stays"}};

    start_over(SOURCE_LOCAL);
    expect_each(decide_on_page, local);
    start_over(SOURCE_SLURM);
    expect_each(decide_on_page, scheduled);
    add_job("7", 100, "2-5", "4-9");
    expect(decide_on_page(""), "grant");
}

TEST(pin_memory_and_staying)
{
    static const struct example examples[] = {
        {"", "7: /dev/g7 [2-5] 2M"},
        {"Pin=near", "7: /dev/g7 [4-5] 2M"},
        {"Pin=off", "7: /dev/g7 [] 2M"},
        {"LoginMemory=1M", "7: /dev/g7 [2-5] 1M"},
        {"LoginMemory=3M", "7: /dev/g7 [2-5] 2M"},
        {"NoGrant=shared", "7: /dev/g7 [2-5] 2M stays"},
    };
    start_over(SOURCE_SLURM);
    add_job("7", 100, "2-5", "4-9");
    expect_each(decide, examples);
    expect(decision.why, "the user's only grant");

    start_over(SOURCE_SLURM);
    add_job("7", 100, "2-5", "8-9")->memory = 0;
    expect(decide("Pin=near LoginMemory=3M"), "7: /dev/g7 [2-5] 3M");
}

TEST(several_grants)
{
    static const struct example examples[] = {
        {"Several=all", "9 10 11: /dev/g9 /dev/g10 /dev/g11 [0-2] 6M"},
        {"Several=oldest", "11: /dev/g11 [2] 2M"},
        {"", "10: /dev/g10 [1] 2M"},
    };
    start_over(SOURCE_SLURM);
    add_job("9", 200, "0", "");
    add_job("10", 200, "1", "");
    add_job("11", 100, "2", "");
    expect_each(decide, examples);
    expect(joined(decision.others), "9 11");
}

TEST(the_grant_with_the_most_time_left)
{
    start_over(SOURCE_SLURM);
    add_job("1", 100, "1", "")->end = 900;
    add_job("2", 200, "2", "")->end = 900;
    add_job("3", 300, "3", "")->end = 800;
    expect(decide("Several=longest"), "2: /dev/g2 [2] 2M");
    held.grants[0].end = 0;
    expect(decide("Several=longest"), "1: /dev/g1 [1] 2M");
}

TEST(a_suspended_job_is_passed_over)
{
    start_over(SOURCE_SLURM);
    add_job("1", 100, "1", "");
    add_job("2", 200, "2", "")->suspended = true;
    held.choice = "2";
    expect(decide(""), "1: /dev/g1 [1] 2M");
    expect(decide("Several=all"), "1: /dev/g1 [1] 2M");
    expect(decision.suspended, "2");

    struct scope both = {.grants = split(scratch, "1 2", " ")};
    assert_false(scope_is_suspended(&both, &held));
    held.grants[0].suspended = true;
    assert_true(scope_is_suspended(&both, &held));
    assert_false(scope_is_suspended(&(struct scope){0}, &held));
    expect(decide(""), "deny");
}

TEST(the_users_choice_then_the_peer_then_the_rule)
{
    start_over(SOURCE_SLURM);
    add_job("1", 100, "1", "");
    add_job("2", 200, "2", "")->peers = split(scratch, "n2 192.0.2.2", " ");
    add_job("3", 300, "3", "");
    from = "192.0.2.20";
    expect(decide(""), "3: /dev/g3 [3] 2M");
    from = "::ffff:192.0.2.2";
    expect(decide("Several=all"), "2: /dev/g2 [2] 2M");
    held.choice = "1";
    expect(decide(""), "1: /dev/g1 [1] 2M");
    held.grants[0].state = GRANT_ENDING;
    expect(decide(""), "2: /dev/g2 [2] 2M");
}

TEST(grants_that_no_login_may_join)
{
    start_over(SOURCE_SLURM);
    add_job("1", 1, "1", "")->state = GRANT_REPORTED;
    add_job("2", 1, "1", "")->state = GRANT_UNFENCED;
    add_job("3", 1, "1", "")->state = GRANT_ENDING;
    add_job("L4", 1, "1", "")->kind = GRANT_RUN;
    add_job("L5", 1, "1", "")->kind = GRANT_LOGIN;
    held.choice = "L4";
    expect(decide("Several=all"), "deny");
    expect(decide(""), "deny");
}

TEST(a_job_is_called_what_its_scheduler_calls_it)
{
    struct grant task = {.id = "7", .name = "6_2"}, pbs = {.id = "16.server"};

    assert_true(grant_is_called(&task, "7") && grant_is_called(&task, "6_2"));
    assert_false(grant_is_called(&task, "6") || grant_is_called(&task, "6_"));
    assert_true(grant_is_called(&pbs, "16") && !grant_is_called(&pbs, "1"));
    assert_true(grant_name_valid("10+1") && !grant_id_valid("10+1") && !grant_name_valid("+1"));
}

TEST(scope_job_says_why_it_cannot_serve)
{
    start_over(SOURCE_SLURM);
    add_job("1", 10, "0-1", "")->source = SOURCE_SLURM;
    add_job("2", 20, "2-3", "")->source = SOURCE_SLURM;
    node.step_sockets = "/spool/n1_";

    (void)decide_as("sshd", "Scope=job");
    assert_true(!decision.in_job && strstr(decision.beside_job, "ConstrainDevices=no"));
    node.slurm_confines = true;
    (void)decide_as("sshd", "Scope=job");
    assert_true(decision.in_job && !decision.beside_job);
    (void)decide_as("sshd", "Scope=job Several=all");
    assert_true(!decision.in_job && strstr(decision.beside_job, "Several=all"));
    (void)decide_as("cron", "Scope=job");
    assert_false(decision.in_job);
    (void)decide_as("sshd", "");
    assert_true(!decision.in_job && !decision.beside_job);
}

TEST(shared_memory_is_a_size_or_a_percentage)
{
    struct policy policy;

    expect_ok(policy_of("SharedMemory=2G", &policy));
    assert_int_equal(settings_shared_memory(&policy.everyone, 0), INT64_C(2) << 30);
    expect_ok(policy_of("SharedMemory=100%", &policy));
    assert_int_equal(
        settings_shared_memory(&policy.everyone, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
        sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    expect_error(policy_of("SharedMemory=0%", &policy), "from 1% to 100%");
    expect_error(policy_of("SharedMemory=12.5%", &policy), "whole percentage");
}

TEST(without_a_scheduler_a_login_follows_all_reservations_unless_one_is_chosen)
{
    start_over(SOURCE_LOCAL);
    add_job("L1", 100, "0", "")->kind = GRANT_RESERVATION;
    add_job("L2", 200, "1", "")->kind = GRANT_RESERVATION;
    add_job("L3", 300, "2", "")->kind = GRANT_SUBMIT;
    expect(decide("Several=oldest"), "L1: /dev/gL1 [0] 2M stays");
    assert_false(decision.scope.follows);
    expect(decide(""), "L1 L2: /dev/gL1 /dev/gL2 [0-1] 4M stays");
    assert_true(decision.scope.follows);
    held.choice = "L1";
    expect(decide(""), "L1: /dev/gL1 [0] 2M stays");
    assert_false(decision.scope.follows);
    expect(decide_as("cron", ""), "fence");
    expect(joined(decision.scope.files), "/dev/gL1 /dev/gL2");
    expect(decide_as("systemd-user", ""), "fence");
    assert_false(scope_is_filtered(&decision.scope));
}
