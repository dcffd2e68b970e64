#include "launcher/state/terms.h"
#include "launcher/inventory/gpu_memory.h"

static const struct field terms_fields[] = {
    FIELD("User", struct terms, user),
    FIELD("Local", struct terms, local),
    FIELD("Exempt", struct terms, exempt),
    FIELD("NeedsGrant", struct terms, needs_grant),
    FIELD("Grace", struct terms, grace),
    FIELD("Quota", struct terms, quota),
    FIELD("MaxTime", struct terms, max_time),
    FIELD("IdleTime", struct terms, idle_time),
    FIELD("IdleLoad", struct terms, idle_load),
    FIELD("HasTimes", struct terms, has_times),
    FIELD("LoginMemory", struct terms, memory.login),
    FIELD("SharedMemory", struct terms, memory.shared),
};

const struct row_type terms_row = RECORD_TYPE("Terms", 1, struct terms, terms_fields);

struct terms terms_load(struct view *view, uid_t uid)
{
    const struct settings *everyone = &view->policy.everyone;
    struct error ignored;
    struct terms terms;

    if (row_load(view->pool, store_user_path(&view->store, uid, "terms", ""), &terms_row, &terms,
                 &ignored) < 0 ||
        !terms.user)
        return (struct terms){
            .grace = everyone->of[SET_KILL_GRACE].value,
            .memory = {everyone->of[SET_LOGIN_MEMORY].value,
                       settings_shared_memory(everyone, node_memory(&view->inventory))}};
    return terms;
}
