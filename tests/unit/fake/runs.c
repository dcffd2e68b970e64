/* Submitted runs on the fake node, through the real store. */
#include "tests/unit/fake/node.h"

#include "launcher/ending/end_grant.h"
#include "launcher/records/renew_terms.h"
#include "launcher/runs/change.h"
#include "launcher/runs/start.h"
#include "launcher/runs/submit.h"

static struct process_id one_process(uid_t uid, const char *unit)
{
    EACH (process, fake.processes, fake.n_processes) {
        if (process->name && streq(process->name, unit) && process->uid == uid && process->alive)
            return (struct process_id){process->pid, 1};
    }
    struct fake_process *process = fake_start(uid, format("%s.service", unit), NULL);
    process->name = unit;
    return (struct process_id){process->pid, 1};
}

const char *fake_submit(uid_t uid, struct request request)
{
    struct lease_request asked = {.ticket = {.uid = uid,
                                             .user = fake.names[uid - ANA],
                                             .kind = GRANT_SUBMIT,
                                             .request = request,
                                             .site = hash_text(0, or_else(request.note, "home")),
                                             .since = time(NULL)},
                                  .settings = view->policy.everyone};
    struct run run = {.log = "/log", .launch = "secret"};

    assert_true(terms_renew(view, uid) >= 0);
    int r = run_submit(view, &asked, one_process(0, "submitter"), &run);
    problem = view->error;
    return r < 0 ? NULL : run.ticket.id;
}

struct grant fake_begin(uid_t uid, const char *id)
{
    struct grant lease = recorded(uid, id);
    struct run run;

    assert_non_null(lease.id);
    expect_done(run_launch(view, &lease));
    expect_done(run_fetch(view, id, &lease, one_process(0, "supervisor"), &run));
    expect(run.launch, "secret");
    expect_done(run_begin(view, &lease));
    return lease;
}

void fake_exit(uid_t uid, const char *id, int status)
{
    struct grant lease = recorded(uid, id);

    expect_done(run_finish(view, &lease, status, "its command exited"));
    expect_done(grant_end(view, &lease, AS_MARKED));
}

struct run run_of(uid_t uid, const char *id)
{
    struct run run = {0};

    expect_done(run_describe(view, &(struct run_owner){.uid = uid, .user = fake.names[uid - ANA]},
                             id, &run));
    return run;
}

static int add_row(void *text, int count, char **values, char **names)
{
    (void)names;
    text_separate(text, "; ");
    for (int i = 0; i < count; i++)
        text_add(text, i ? " %s" : "%s", or_else(values[i], "-"));
    return 0;
}

const char *stored(const char *sql)
{
    struct text rows = {.pool = scratch};
    sqlite3 *handle;

    assert_int_equal(sqlite3_open("lasting/gres.db", &handle), SQLITE_OK);
    if (sqlite3_exec(handle, sql, add_row, &rows, NULL) != SQLITE_OK)
        text_add(&rows, "%s", sqlite3_errmsg(handle));
    (void)sqlite3_close(handle);
    return text_get(&rows);
}
