/* Submitted runs on the fake node, through the real store. */
#include "tests/unit/fake/node.h"

#include "launcher/ending/end_grant.h"
#include "launcher/records/renew_terms.h"
#include "launcher/runs/describe.h"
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

static struct lease_request draft_for(uid_t uid)
{
    static int64_t token;

    assert_true(terms_renew(view, uid) >= 0 || fake.first_fault);
    return (struct lease_request){
        .ticket = {.uid = uid,
                   .user = fake.names[uid - ANA],
                   .kind = GRANT_SUBMIT,
                   .token = ++token,
                   .since = time(NULL),
                   .max_time = view->policy.everyone.of[SET_MAX_TIME].value},
        .settings = view->policy.everyone};
}

const char *fake_submit_runs(uid_t uid, struct run model, size_t count)
{
    struct lease_request draft = draft_for(uid);
    struct tasks tasks = {pool_alloc(scratch, count, sizeof(*tasks.at)), count};
    const char *ids;

    EACH (task, tasks.at, count)
        task->index = (int)(task - tasks.at);
    model.ticket.site = hash_text(0, or_else(model.ticket.request.note, "home"));
    model.log = "/log";
    model.launch = "secret";
    return IN_VIEW(runs_submit(view, &draft, one_process(0, "submitter"), &model, tasks, &ids)) < 0
               ? NULL
               : ids;
}

const char *fake_submit(uid_t uid, struct request request)
{
    return fake_submit_runs(uid, (struct run){.ticket.request = request}, 0);
}

const char *fake_retry(uid_t uid, struct retry *retry)
{
    struct lease_request draft = draft_for(uid);

    retry->submitter = one_process(0, "submitter");
    return IN_VIEW(runs_retry(view, &draft, retry)) < 0 ? NULL : or_else(retry->ids, "");
}

const char *fake_move(uid_t uid, const char *list, enum move move)
{
    struct run_owner owner = {.uid = uid, .user = uid ? fake.names[uid - ANA] : NULL};
    struct strv problems = {0};
    const char *moved;

    if (IN_VIEW(runs_move(view, uid ? &owner : NULL, list, move, &moved, &problems)) < 0)
        return NULL;
    return problems.n ? format("%s; %s", or_else(moved, ""), strv_join(scratch, &problems, "; "))
                      : or_else(moved, "");
}

const char *fake_cancel(uid_t uid, const char *list)
{
    struct cancellation cancellation = {id_ranges_of(scratch, list), &uid,
                                        .reason = RELEASED_BY "its user"};
    struct strv cancelled = {0};

    return IN_VIEW(runs_cancel(view, &cancellation, &cancelled)) < 0 ? NULL : joined(cancelled);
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

    expect_done(run_finish(view, &lease, status, 0, "its command exited"));
    expect_done(grant_end(view, &lease, AS_MARKED));
}

int fake_describe(uid_t uid, const char *user, const char *id, struct run *ret)
{
    struct runs runs;
    int r = runs_describe(view, &(struct run_question){{uid, user, false}, .list = id}, &runs);

    *ret = r < 0 ? (struct run){0} : runs.at[0];
    return r;
}

struct run run_of(uid_t uid, const char *id)
{
    struct run run;

    expect_done(fake_describe(uid, fake.names[uid - ANA], id, &run));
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

void fake_at_every_write(void (*prepare)(void), bool (*act)(void), void (*check)(bool was_told))
{
    static const int kinds[] = {1, 12, KILLED};

    EACH (faults, kinds, ARRAY_SIZE(kinds)) {
        bool was_hit = true;
        for (int write = 1; was_hit; write++) {
            const char *directory = format("%d.%d", *faults, write);
            put_file(format("%s/.keep", directory), "");
            assert_int_equal(chdir(directory), 0);
            prepare();
            fake.writes = 0;
            fake.first_fault = write;
            fake.faults = *faults;
            bool was_told = act() && !fake_worker_is_dead();
            was_hit = fake.writes >= write;
            fake.first_fault = 0;
            assert_true(was_hit || (was_told && write > 1));
            check(was_told);
            assert_int_equal(chdir(".."), 0);
            pool_free(scratch);
        }
    }
}
