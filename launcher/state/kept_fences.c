#include "launcher/state/kept_fences.h"

#include "launcher/state/lasting.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/base/record.h"

struct kept_fence {
    int64_t since;
};

static const struct field fields[] = {FIELD("Since", struct kept_fence, since)};
static const struct row_type kept_row = RECORD_TYPE("Kept", 1, struct kept_fence, fields);

bool fence_is_kept(const struct view *view, uid_t uid)
{
    return access(lasting_path(view, "fences/%u", uid), F_OK) == 0;
}

int fence_keep(struct view *view, uid_t uid)
{
    struct text body = {.pool = view->pool};

    if (fence_is_kept(view, uid))
        return 0;
    row_write(&body, &kept_row, &(struct kept_fence){time(NULL)});
    return lasting_save(view, lasting_path(view, "fences/%u", uid), &body, 0755);
}

void kept_fences_add(const struct view *view, struct all_records *records)
{
    struct strv names = names_in(view->pool, "%s", lasting_path(view, "fences"));
    int64_t uid;

    EACH_STRING (name, names)
        if (parse_number(*name, UINT32_MAX - 1, &uid) && uid)
            (void)all_records_of_user(view->pool, records, (uid_t)uid);
}
