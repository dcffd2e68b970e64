/*
 * The module's return codes, through libpam and a stack of our own. This program supplies the
 * users, the journal and the bus address, so the module reaches nothing of this machine's. No bus
 * listens there: what takes systemd is tested on the virtual node.
 */
#include "tests/unit/support.h"

#include <dlfcn.h>
#include <grp.h>
#include <pwd.h>
#include <security/pam_appl.h>
#include <security/pam_ext.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "launcher/common/store.h"
#include "pam_gres/base/bus.h"
#include "pam_gres/confine/limits.h"

#define REPLACEMENT __attribute__((visibility("default")))
#define ANA 61001
#define ADMINS 61002

static struct text told, logged;
static int bus_attempts, user_lookups;

REPLACEMENT int sd_bus_set_address(sd_bus *bus, const char *address)
{
    int (*real)(sd_bus *, const char *) = dlsym(RTLD_NEXT, "sd_bus_set_address");

    (void)address;
    bus_attempts++;
    return real(bus, format("unix:path=%s", absolute("no-bus")));
}

/* The module sends to the journal this way, and libpam to the kernel's audit. */
REPLACEMENT ssize_t sendto(int fd, const void *buf, size_t n, int flags, __CONST_SOCKADDR_ARG addr,
                           socklen_t addr_len)
{
    const struct sockaddr *to = NULL;

    memcpy((void *)&to, &addr, sizeof(addr)); /* a transparent union of pointers */
    if (!to || to->sa_family != AF_UNIX)
        return syscall(SYS_sendto, fd, buf, n, flags, to, addr_len);
    text_add_bytes(&logged, buf, n);
    return (ssize_t)n;
}

REPLACEMENT void pam_syslog(const pam_handle_t *pamh, int priority, const char *fmt, ...)
{
    (void)pamh, (void)priority, (void)fmt;
}

/* NOLINTBEGIN(readability-non-const-parameter): libc's signatures */
REPLACEMENT int getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size,
                           struct passwd **found)
{
    uid_t uid = streq(name, "root") ? 0 : ANA + streq(name, "admin");

    (void)buffer, (void)size;
    user_lookups++;
    *entry = (struct passwd){.pw_name = pool_strdup(scratch, name), .pw_uid = uid, .pw_gid = uid};
    *found = streq(name, "stranger") ? NULL : entry;
    return 0;
}

REPLACEMENT int getgrnam_r(const char *name, struct group *entry, char *buffer, size_t size,
                           struct group **found)
{
    (void)buffer, (void)size;
    *entry = (struct group){.gr_gid = ADMINS};
    *found = streq(name, "admins") ? entry : NULL;
    return *found ? 0 : EIO;
}
/* NOLINTEND(readability-non-const-parameter) */

static int converse(int n, const struct pam_message **messages, struct pam_response **responses,
                    void *data)
{
    (void)data;
    EACH (message, messages, n)
        text_add(&told, "%s\n", (*message)->msg);
    *responses = NULL;
    return PAM_SUCCESS;
}

struct attempt {
    const char *service, *from, *user, *options;
    int flags;
};

static int run(int (*phase)(pam_handle_t *, int), struct attempt attempt)
{
    const char *service = attempt.service;
    /* With this control, the stack's result is the module's own, PAM_IGNORE included. */
    const char *line =
        format("[default=done] %s/build/unit/pam_gres.so policy=%s state=%s %s", repository,
               absolute("policy"), absolute("state"), or_else(attempt.options, ""));
    struct pam_conv conversation = {.conv = converse};
    pam_handle_t *pam;

    assert_true(dlsym(RTLD_DEFAULT, "sd_bus_set_address") == (void *)sd_bus_set_address);
    told = logged = (struct text){.pool = scratch};
    bus_attempts = user_lookups = 0;
    put_file("pam.d/other", "");
    put_file(format("pam.d/%s", service), format("account %s\nsession %s\n", line, line));
    assert_int_equal(pam_start_confdir(service, or_else(attempt.user, "ana"), &conversation,
                                       absolute("pam.d"), &pam),
                     PAM_SUCCESS);
    assert_int_equal(pam_set_item(pam, PAM_RHOST, or_else(attempt.from, "192.0.2.7")), PAM_SUCCESS);
    int code = phase(pam, attempt.flags);
    assert_null(pam_getenv(pam, "GRES_GRANT"));
    assert_int_equal(pam_end(pam, code), PAM_SUCCESS);
    return code;
}

#define account(...) run(pam_acct_mgmt, (struct attempt){.service = __VA_ARGS__})
#define session(...) run(pam_open_session, (struct attempt){.service = __VA_ARGS__})
#define expect_part(text, part) \
    expect(strstr(text_get(&(text)), part) ? part : text_get(&(text)), part)

/* The records as gresd leaves them, with the fence of ana and, if it has an id, her grant. */
static void describe(enum source source, const char *policy_text, struct grant grant)
{
    struct store store = {scratch, absolute("state")};
    struct node node = {.name = "n1", .source = source, .set_up = true, .has_inventory = true};
    struct holdings holdings = {.grants = &grant, .n_grants = grant.id != NULL};
    struct text body = {.pool = scratch};
    struct policy policy;
    struct fence fence;

    put_file("policy", policy_text);
    expect_ok(policy_load(scratch, absolute("policy"), &policy, &problem));
    node.policy_stamp = policy.stamp;
    node.audit = policy.everyone.of[SET_MODE].value == MODE_AUDIT;
    node_write(&body, &node);
    put_file("state/node", record_seal(&body));
    expect_ok(directory_make("state/users", &problem));

    grant.uid = ANA;
    grant.user = "ana";
    grant.source = source;
    expect_ok(fence_compute(scratch, &node, &holdings, true, &fence));
    expect_ok(store_save_fence(&store, ANA, &fence, &problem));
    if (grant.id)
        expect_ok(store_save_grant(&store, &grant, &problem));
}

#define NO_GRANT ((struct grant){0})
#define JOB ((struct grant){.id = "7", .state = GRANT_ACTIVE, .asked = time(NULL)})

TEST(a_known_job_admits_without_asking_anyone)
{
    describe(SOURCE_SLURM, "", JOB);
    assert_int_equal(account("sshd"), PAM_SUCCESS);
    assert_int_equal(bus_attempts, 0);
    expect(text_get(&told), "");
}

TEST(a_login_that_cannot_be_confined_is_refused)
{
    describe(SOURCE_SLURM, "", JOB);
    assert_int_equal(session("sshd"), PAM_SESSION_ERR);
    expect_part(told, "pam_gres: access denied: ");
    expect_part(logged, "refused ana (sshd from 192.0.2.7)");
    assert_int_equal(session("cron"), PAM_SESSION_ERR);
    assert_int_equal(session("systemd-user"), PAM_SESSION_ERR);
    assert_int_equal(run(pam_close_session, (struct attempt){.service = "sshd"}), PAM_SUCCESS);
}

static void (*between_phases)(pam_handle_t *pam);

static int both_phases(pam_handle_t *pam, int flags)
{
    await_clock_tick(); /* or the records are too new to be kept */
    assert_int_equal(pam_acct_mgmt(pam, flags), PAM_SUCCESS);
    between_phases(pam);
    await_clock_tick();
    return pam_open_session(pam, flags);
}

static int login_with(void (*change)(pam_handle_t *pam), const char *user)
{
    between_phases = change;
    return run(both_phases, (struct attempt){.service = "sshd", .user = user});
}

static void change_nothing(pam_handle_t *pam)
{
    (void)pam;
}

static void end_the_grant(pam_handle_t *pam)
{
    (void)pam;
    store_remove(&(struct store){scratch, absolute("state")}, ANA, "grant.", "7");
}

static void exempt_nobody(pam_handle_t *pam)
{
    (void)pam;
    put_file("policy", "NoGrant=deny");
}

static void become_ana(pam_handle_t *pam)
{
    assert_int_equal(pam_set_item(pam, PAM_USER, "ana"), PAM_SUCCESS);
}

TEST(the_session_phase_sees_what_changed_since_the_account_phase)
{
    describe(SOURCE_LOCAL, "NoGrant=deny\nMatch User=admin Exempt=yes", JOB);
    assert_int_equal(login_with(change_nothing, "ana"), PAM_SESSION_ERR); /* as there is no bus */
    assert_null(strstr(text_get(&told), "no reservation"));
    assert_int_equal(login_with(end_the_grant, "ana"), PAM_SESSION_ERR);
    expect_part(told, "ana has no reservation");

    assert_int_equal(login_with(change_nothing, "admin"), PAM_SUCCESS);
    assert_int_equal(login_with(become_ana, "admin"), PAM_SESSION_ERR);
    expect_part(told, "ana has no reservation");
    assert_int_equal(login_with(exempt_nobody, "admin"), PAM_SESSION_ERR);
}

static int opened;

static void watch_for_opens(pam_handle_t *pam)
{
    (void)pam;
    assert_true(inotify_add_watch(opened, "policy", IN_OPEN) >= 0);
    assert_true(inotify_add_watch(opened, "state/node", IN_OPEN) >= 0);
}

TEST(the_session_phase_does_not_read_again_what_is_unchanged)
{
    AUTO_FD int inotify = opened = inotify_init1(IN_NONBLOCK);
    struct inotify_event event;

    describe(SOURCE_LOCAL, "NoGrant=deny", JOB);
    assert_int_equal(login_with(watch_for_opens, "ana"), PAM_SESSION_ERR);
    assert_int_equal(user_lookups, 1);
    assert_int_equal(read(inotify, &event, sizeof(event)), -1);

    assert_int_equal(session("sshd"), PAM_SESSION_ERR);
    assert_int_equal(read(inotify, &event, sizeof(event)), sizeof(event));
}

TEST(text_cannot_add_a_field_to_the_journal)
{
    describe(SOURCE_LOCAL, "NoGrant=deny", NO_GRANT);
    assert_int_equal(account("sshd", .from = "x\nGRES_EVENT=admit"), PAM_PERM_DENIED);
    expect_part(logged, "from x?GRES_EVENT=admit");
    expect_part(logged, "\nGRES_EVENT=refuse\n");
    assert_null(strstr(text_get(&logged), "\nGRES_EVENT=admit"));
}

TEST(without_a_grant)
{
    describe(SOURCE_LOCAL, "", NO_GRANT);
    assert_int_equal(account("login"), PAM_SUCCESS);

    describe(SOURCE_LOCAL, "NoGrant=deny", NO_GRANT);
    assert_int_equal(account("login"), PAM_PERM_DENIED);
    expect_part(told, "ana has no reservation on n1");
    assert_int_equal(session("login"), PAM_SESSION_ERR);
    assert_int_equal(account("login", .flags = PAM_SILENT), PAM_PERM_DENIED);
    expect(text_get(&told), "");
    assert_int_equal(account("cron"), PAM_SUCCESS);
    assert_int_equal(account("atd"), PAM_SUCCESS);
    assert_int_equal(account("systemd-user"), PAM_SUCCESS);
}

TEST(not_being_able_to_ask_is_not_having_no_job)
{
    describe(SOURCE_SLURM, "", NO_GRANT);
    assert_int_equal(account("sshd"), PAM_PERM_DENIED);
    assert_int_equal(bus_attempts, 1);
    expect_part(told, "cannot reach the system bus");
    assert_null(strstr(text_get(&told), "no running job"));
}

TEST(a_grant_that_is_ending_or_damaged_admits_nobody)
{
    describe(SOURCE_LOCAL, "NoGrant=deny", (struct grant){.id = "L1", .state = GRANT_ENDING});
    assert_int_equal(account("sshd"), PAM_PERM_DENIED);
    put_file(format("state/users/%d/grant.L1", ANA), "Version=1\nGrant Id=L1");
    assert_int_equal(account("sshd"), PAM_PERM_DENIED);
}

TEST(files_that_others_can_write_are_not_trusted)
{
    const char *paths[] = {"policy", "state", "state/node", format("state/users/%d", ANA),
                           format("state/users/%d/grant.7", ANA)};
    struct stat status;

    EACH (path, paths, ARRAY_SIZE(paths)) {
        describe(SOURCE_SLURM, "", JOB);
        assert_int_equal(account("sshd"), PAM_SUCCESS);
        assert_int_equal(stat(*path, &status), 0);
        assert_int_equal(chmod(*path, status.st_mode | S_IWOTH), 0);
        assert_int_equal(account("sshd"), PAM_PERM_DENIED);
        assert_int_equal(chmod(*path, status.st_mode), 0);
    }
}

TEST(root_gets_in_whatever_is_broken)
{
    put_file("policy", "\nNonsense=1");
    assert_int_equal(account("sshd", .user = "root", .options = "typo"), PAM_SUCCESS);
    assert_int_equal(session("sshd", .user = "root", .options = "typo"), PAM_SUCCESS);
    assert_int_equal(bus_attempts, 0);

    assert_int_equal(account("sshd"), PAM_PERM_DENIED);
    expect_part(logged, "policy:2: ");
}

TEST(the_exempt_need_no_state_and_no_bus)
{
    put_file("policy", "Match Group=admins Exempt=yes\nMatch Group=unreachable Pin=off");
    assert_int_equal(account("sshd", .user = "admin", .options = "typo"), PAM_SUCCESS);
    assert_int_equal(session("sshd", .user = "admin"), PAM_SUCCESS);
    assert_int_equal(bus_attempts, 0);
    expect_part(logged, "admitted admin (sshd from 192.0.2.7): exempt");
}

TEST(a_failed_group_lookup_is_no_mismatch)
{
    describe(SOURCE_LOCAL, "Match Group=unreachable NoGrant=deny", NO_GRANT);
    assert_int_equal(account("sshd"), PAM_PERM_DENIED);
    expect_part(told, "cannot look up group 'unreachable'");
}

TEST(other_services_are_ignored_unless_named)
{
    static const char *const services[] = {"su", "sudo", "polkit-1", "slurm"};

    describe(SOURCE_LOCAL, "NoGrant=deny", NO_GRANT);
    EACH (service, services, ARRAY_SIZE(services)) {
        assert_int_equal(account(*service), PAM_IGNORE);
        assert_int_equal(session(*service), PAM_IGNORE);
    }
    assert_int_equal(account("xrdp", .options = "services=gdm,xrdp"), PAM_PERM_DENIED);
}

TEST(an_unknown_user)
{
    assert_int_equal(account("sshd", .user = "stranger"), PAM_USER_UNKNOWN);
    assert_int_equal(session("sshd", .user = "stranger"), PAM_SESSION_ERR);
}

TEST(a_mistyped_option_refuses)
{
    describe(SOURCE_SLURM, "", JOB);
    assert_int_equal(account("sshd", .options = "quiet timeout=3"), PAM_SUCCESS);
    assert_int_equal(account("sshd", .options = "timeout=0"), PAM_PERM_DENIED);
    assert_int_equal(account("xrdp", .options = "service=xrdp"), PAM_PERM_DENIED);
    expect_part(told, "the module option 'service=xrdp' is unknown");
}

TEST(audit_mode_only_logs)
{
    describe(SOURCE_LOCAL, "Mode=audit\nNoGrant=deny", NO_GRANT);
    assert_int_equal(account("sshd"), PAM_IGNORE);
    expect_part(logged, "audit: would have refused ana");
    expect(text_get(&told), "");

    describe(SOURCE_SLURM, "Mode=audit", JOB);
    assert_int_equal(session("sshd"), PAM_IGNORE);
    expect_part(logged, "audit: would have admitted ana");
    assert_int_equal(bus_attempts, 0);

    put_file("policy", "Mode=audit\nTypo=1");
    assert_int_equal(account("sshd"), PAM_IGNORE);
}

/* The last word of each line that the tool prints about the module as it is shipped. */
static struct strv inspect(const char *tool, const char *option, const char *marker)
{
    struct toolbox tools = {.deadline = monotonic_usec() + 60 * USEC_PER_SEC};
    const char *output = NULL, *module = format("%s/build/pam_gres.so", repository);
    struct strv words = {0};

    expect_ok(program_output(scratch, &tools, ARGV(tool, option, module), &output, &problem));
    struct strv lines = split(scratch, output, "\n");
    EACH_STRING (line, lines)
        if (strstr(*line, marker))
            strv_add(scratch, &words, strrchr(*line, ' ') + 1);
    strv_sort(&words);
    return words;
}

TEST(only_the_entry_points_are_exported)
{
    struct strv all = inspect("nm", "-D", " "), undefined = inspect("nm", "-Du", " ");
    struct strv exported = {0};

    EACH_STRING (symbol, all)
        if (!strv_has(&undefined, *symbol))
            strv_add(scratch, &exported, *symbol);
    expect(joined(exported), "pam_sm_acct_mgmt pam_sm_close_session pam_sm_open_session");
}

TEST(only_three_libraries_are_linked)
{
    struct strv needed = inspect("objdump", "-p", "NEEDED"), libraries = {0};

    /* On some architectures the stack protector brings in libc's loader. */
    EACH_STRING (name, needed)
        if (!after_prefix(*name, "ld"))
            strv_add(scratch, &libraries, *name);
    expect(joined(libraries), "libc.so.6 libpam.so.0 libsystemd.so.0");
}
