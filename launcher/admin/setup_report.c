#include <grp.h>
#include <stdio.h>

#include "launcher/admin/setup.h"
#include "launcher/show/finding_list.h"
#include "pam_gres/policy/decision.h"

static const char *describe_admitted(const struct setup *setup)
{
    const struct policy *policy = &setup->view->policy;
    const struct strv *groups = &setup->wishes.exempt_groups;
    enum no_grant rule = no_grant_rule(&policy->everyone, setup->source);
    struct text text = {.pool = setup->pool};

    if (setup->wishes.audit)
        return "whom it did before, as Mode=audit only logs";
    if (policy->everyone.of[SET_EXEMPT].value)
        text_add(&text, "everyone, unconfined");
    else if (setup->undecided && !policy->everyone.of[SET_NO_GRANT].value)
        text_add(&text, "users who have a job on it if it finds a scheduler, and else everyone");
    else if (rule == NO_GRANT_SHARED)
        text_add(&text, "everyone, with only the GPUs that they hold");
    else if (rule == NO_GRANT_LEASE)
        text_add(&text, "everyone for whom a lease is free");
    else if (has_leases(setup->source))
        text_add(&text, "only users who have a reservation on it");
    else
        text_add(&text, "only users who have a %s job running on it",
                 scheduler_info(setup->source)->title);
    text_add(&text, "; and root%s%s, unconfined", groups->n ? " and the members of " : "",
             strv_join(setup->pool, groups, ", "));
    if (policy->n_rules)
        text_add(&text, "; but see the policy's Match lines");
    return text_get(&text);
}

/* A group such as sudo may have half of a lab in it. */
static void print_exempt_members(const struct setup *setup)
{
    struct strv members = {0};

    EACH_STRING (name, setup->wishes.exempt_groups) {
        const struct group *group = getgrnam(*name);
        for (char **member = group ? group->gr_mem : NULL; member && *member; member++)
            strv_add_new(setup->pool, &members, pool_strdup(setup->pool, *member));
    }
    char *names = pool_strdup(setup->pool, strv_join(setup->pool, &members, ", "));
    make_printable(names);
    if (members.n && !setup->wishes.audit)
        printf("Exempt, and so able to open every GPU without a grant: %s.\n", names);
}

static void print_outcome(const struct setup *setup)
{
    if (!setup->done.n)
        puts("The files are set up already.");
    if (!setup->dry_run && setup->wishes.audit)
        puts("Logins are only logged, as the policy has Mode=audit.");
    else if (!setup->dry_run)
        printf("Logins %s confined. gres setup --undo takes it back.\n",
               setup->offline ? "will be" : "are");
    printf("The node %s admit %s.\n", setup->dry_run ? "would" : "will", describe_admitted(setup));
    print_exempt_members(setup);
    if (setup->docker)
        puts("Each new Docker container goes into its user's fence; older ones stay where they "
             "are.");
    puts("To choose otherwise: gres setup --scheduler=NAME or --exempt GROUPS, or NoGrant= in the "
         "policy.");
    if (!setup->undecided)
        printf("\n%s\n", scheduler_of(setup->source)->setup_advice);
}

void setup_print_text(const struct setup *setup, const char *problem)
{
    struct screen screen = screen_open(setup->pool);

    findings_draw(&screen, &setup->findings);
    screen_print(&screen);
    EACH (edit, setup->done.at, setup->done.n) {
        if (setup->dry_run)
            printf("Would %s %s\n%s", edit->after ? "write" : "remove", edit->path,
                   edit_difference(setup->pool, edit));
        else
            printf("%s %s\n", edit->after ? "Wrote" : "Removed", edit->path);
    }
    EACH_STRING (line, setup->reservations)
        puts(*line);

    if (problem) {
        cli_say("%s", problem);
        (void)fputs(or_else(setup->by_hand, ""), stdout);
    } else if (setup->undoing && setup->docker) {
        printf("New Docker containers %s fenced. Restart any that mounts Docker's socket.\n",
               setup->dry_run ? "would not be" : "are not");
    } else if (setup->undoing) {
        puts(setup->dry_run ? "Would lift every fence." : "Logins are not confined.");
    } else {
        print_outcome(setup);
    }
}

void setup_print_json(const struct setup *setup, const char *problem)
{
    json_t *object = json_object(), *files = json_array();
    bool planned = !problem && !setup->undoing;

    EACH (edit, setup->done.at, setup->done.n) {
        json_t *file = json_object();
        json_put(file, "path", json_text(edit->path));
        json_put(file, "action", json_text(edit->after ? "write" : "remove"));
        json_push(files, file);
    }
    json_put(object, "changed", json_boolean(setup->done.n || setup->reservations.n));
    json_put(object, "dry_run", json_boolean(setup->dry_run));
    json_put(object, "scheduler",
             json_text(!planned           ? NULL
                       : setup->undecided ? "auto"
                                          : scheduler_words[setup->source]));
    json_put(object, "mode",
             json_text(!planned              ? NULL
                       : setup->wishes.audit ? "audit"
                                             : "enforce"));
    json_put(object, "admits", json_text(planned ? describe_admitted(setup) : NULL));
    json_put(object, "exempt_groups",
             planned ? json_texts(&setup->wishes.exempt_groups) : json_array());
    json_put(object, "files", files);
    json_put(object, "reservations", json_texts(&setup->reservations));
    json_put(object, "findings", findings_json(&setup->findings));
    json_put(object, "error", json_text(problem));
    json_print(object);
    if (problem) {
        cli_say("%s", problem);
        (void)fputs(or_else(setup->by_hand, ""), stderr);
    }
}
