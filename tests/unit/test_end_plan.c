/* What the end of job 7 stops, narrows and searches. Job 8 has another GPU. */
#include "launcher/allocate/allocate.h"
#include "launcher/ending/end_plan.h"
#include "pam_gres/confine/cgroup.h"
#include "tests/unit/support.h"

#define SLICE "/user.slice/user-0.slice"

static struct end_facts facts;

static void add_job(const char *id, const char *file, const char *cpus, enum grant_state state)
{
    struct grant *job = PUSH(scratch, facts.holdings.grants, facts.holdings.n_grants);

    *job = (struct grant){.id = id, .state = state, .cpus = ids(cpus)};
    grant_take(scratch, job, &(struct gres){.name = "gpu", .files = split(scratch, file, ",")}, 1);
    facts.grant = facts.holdings.grants;
}

static void add_scope(const char *unit, const char *grants, struct scope scope)
{
    scope.unit = unit;
    scope.cgroup = or_else(scope.cgroup, format(SLICE "/%s", unit));
    scope.grants = split(scratch, grants, ",");
    *PUSH(scratch, facts.places.scopes.at, facts.places.scopes.n) = scope;
    if (cgroup_within(scope.cgroup, SLICE))
        strv_add(scratch, &facts.units, unit);
}

static void begin(bool needs_grant)
{
    facts = (struct end_facts){.holdings.had_fence = true,
                               .places.slice = SLICE,
                               .terms = {.user = "ana", .needs_grant = needs_grant},
                               .units =
                                   split(scratch, "user@0.service,user-runtime-dir@0.service", ","),
                               .enforces = true};
    add_job("7", "/dev/nvidia0", "0-1", GRANT_ENDING);
    add_scope("login", "7", (struct scope){0});
    add_scope("run", "7", (struct scope){.command = true});
}

static const char *planned(void)
{
    struct end_plan plan = end_plan(scratch, &facts);
    struct text text = {.pool = scratch};

    EACH (scope, plan.narrowed.at, plan.narrowed.n)
        text_add(&text, " narrow %s", scope->unit);
    EACH_STRING (cgroup, plan.stop)
        text_add(&text, " stop %s", basename(*cgroup));
    EACH_STRING (cgroup, plan.search)
        text_add(&text, " search %s%s", basename(*cgroup),
                 strv_has(&plan.others, *cgroup) ? "*" : "");
    return text_get(&text) + 1;
}

TEST(the_last_job_takes_the_whole_slice)
{
    begin(true);
    expect(planned(), "stop login stop run stop user@0.service search user-0.slice");
    add_scope("console", "7", (struct scope){.stays = true});
    expect(planned(), "narrow console stop login stop run search user-0.slice");
}

TEST(another_grant_keeps_logins_but_no_command)
{
    begin(true);
    add_job("8", "/dev/nvidia2", "4-5", GRANT_ACTIVE);
    add_scope("other", "8", (struct scope){.command = true});
    expect(planned(), "narrow login stop run search user-0.slice search other*");
}

TEST(a_grant_that_does_not_read_may_be_a_live_one)
{
    begin(true);
    facts.holdings.damaged_ids = split(scratch, "8", ",");
    expect(planned(), "narrow login stop run search user-0.slice");
}

TEST(without_terms_the_fence_tells_whether_to_search)
{
    begin(true);
    facts.terms = (struct terms){0};
    expect(planned(), "stop login stop run search user-0.slice");
    facts.holdings.had_fence = false;
    expect(planned(), "narrow login stop run");
}

TEST(an_exempt_user_loses_only_commands_and_an_audit_nothing)
{
    begin(true);
    facts.terms.exempt = true;
    expect(planned(), "narrow login stop run");
    facts.enforces = false;
    facts.audit = true;
    expect(planned(), "narrow login narrow run");
}

TEST(a_jobs_own_scope_goes_unless_the_hook_runs_in_it)
{
    begin(false);
    add_scope("job", "7", (struct scope){.command = true, .cgroup = "/system.slice/job"});
    expect(planned(), "stop login stop run stop job search user-0.slice search job");
    facts.own_cgroup = "/system.slice/job";
    expect(planned(), "stop login stop run search user-0.slice");
}

TEST(a_scope_keeps_its_other_grants_and_no_limit_of_the_ended_one)
{
    begin(true);
    add_job("8", "/dev/nvidia2", "4-5", GRANT_ACTIVE);
    facts.places.scopes.at[0].memory = 5;
    add_scope("both", "7,8", (struct scope){.cpus = ids("0-1,4-5")});

    struct scope *narrowed = end_plan(scratch, &facts).narrowed.at;
    assert_true(!narrowed[0].grants.n && !narrowed[0].files.n && !narrowed[0].memory);
    expect(format("%s %s %s", joined(narrowed[1].grants), joined(narrowed[1].files),
                  ids_text(narrowed[1].cpus)),
           "8 /dev/nvidia2 4-5");
}

TEST(logins_in_the_job_are_slurms_to_end_while_its_step_lives)
{
    begin(false);
    add_scope("job-7", "7", (struct scope){.in_job = true, .cgroup = "/slurm/step_extern/user"});
    expect(planned(), "stop login stop run search user-0.slice");
    facts.step_is_gone = true;
    expect(planned(), "stop login stop run stop user search user-0.slice search user");
}
