/* The policy file, and the decision that it gives. Parts: the file, and where a login is from. */
#include "launcher/allocate/pick_cores.h"
#include "launcher/common/policy.h"
#include "pam_gres/policy/decision.h"
#include "pam_gres/policy/policy.h"
#include "tests/fuzz/fuzz.h"

static int in_group(const struct account *account, const char *group, struct error *error)
{
    (void)account;
    return streq(group, "down") ? fail(error, EIO, "no answer") : streq(group, "staff");
}

static void decide(struct pool *pool, const struct policy *policy, const struct subject *subject)
{
    struct error error = {0};
    struct settings settings;
    struct decision decision;
    struct wants wants = {0};

    if (!succeeded(policy_resolve(policy, subject, &settings, &error), &error))
        return;
    require(decide_login(pool, &settings, &(struct node){0}, &(struct holdings){0}, ROLE_LOGIN,
                         subject->from, &decision) == 0);
    /* Nobody is exempt but by a line that says so. */
    require(decision.verdict != VERDICT_EXEMPT || strcaseeq(settings.of[SET_EXEMPT].text, "yes"));
    require(decision.verdict != VERDICT_GRANT);

    /* What the file was let through with must parse when it is used. */
    const char *quota = setting_text(&settings, SET_MAX_GRES);
    require(!quota || wants_parse(pool, quota, &wants, &error) >= 0);
    wants = (struct wants){0};
    require(decision.verdict != VERDICT_LEASE ||
            wants_parse(pool, strchr(settings.of[SET_NO_GRANT].text, ':') + 1, &wants, &error) >=
                0);
    struct idset kept = cores_kept(sample_node(), &settings.of[SET_SHARED_CORES]);
    require(idset_next(&kept, (int)sample_node()->topology.n_cores) < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    const char *rest = pool_strndup(&pool, (const char *)data, size);
    struct file file = file_of("policy", next_part(&pool, &rest));
    struct subject subject =
        subject_at(&(struct account){.name = "ana", .uid = 1001}, (int64_t)size * 2999);
    struct error error = {0};
    struct policy policy;

    if (!succeeded(policy_parse(&pool, &file, &policy, &error), &error)) {
        require(!policy.n_rules && after_prefix(error.text, "policy"));
        return 0;
    }
    subject.in_group = in_group;
    decide(&pool, &policy, &subject);
    subject.service = "sshd";
    subject.from = next_part(&pool, &rest);
    decide(&pool, &policy, &subject);
    return 0;
}
