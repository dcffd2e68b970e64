#include "launcher/state/shared_session.h"

static const struct field fields[] = {{"Id", FIELD_STRING, 0, NULL}};
const struct row_type shared_session_row = RECORD_TYPE("Session", 1, const char *, fields);

int shared_session_load(const struct store *store, uid_t uid, const char **ret_id)
{
    return row_load(store->pool, store_user_path(store, uid, SHARED_SESSION, ""),
                    &shared_session_row, ret_id, &(struct error){0});
}
