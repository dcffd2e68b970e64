#include "launcher/db/calendar_copy.h"

#include "launcher/records/keep_calendar.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/state/lasting.h"

void calendar_copy_keep(struct db *db)
{
    struct view *view = db->view;
    const char *path = lasting_path(view, CALENDAR_FILE);
    struct error ignored;
    struct file file;

    if (file_read_trusted(view->pool, path, &file, &ignored) >= 0 &&
        !db_number(db, "SELECT 1 FROM calendar WHERE record = ?", VALUES(TEXT(file.data))) &&
        calendar_parse(view->pool, path, file.data, &(struct calendar){0}, &ignored) >= 0)
        db_run(db, "INSERT OR REPLACE INTO calendar (rowid, record) VALUES (1, ?)",
               VALUES(TEXT(file.data)));
}

static bool is_lost(struct view *view)
{
    int r = calendar_load(view, &(struct calendar){0}, &(struct error){0});

    return r == 0 || is_damage(r);
}

static const char *read_copy(struct db *db)
{
    AUTO_ROWS row = db_query(db, "SELECT record FROM calendar", NO_VALUES);

    return db_next(db, row) ? db_text(db, row, 0) : NULL;
}

int calendar_copy_restore(struct view *view)
{
    struct calendar calendar;
    AUTO_DB(db);

    const char *copy = is_lost(view) && db_open_to_read(view, &db) >= 0 ? read_copy(&db) : NULL;
    db_close(&db);
    if (!copy)
        return 0;
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    int r = lock < 0 ? lock : calendar_parse(view->pool, DB_FILE, copy, &calendar, &view->error);
    if (r < 0 || !is_lost(view))
        return r;
    log_problem("the calendar was lost or damaged, and is written anew from the database");
    gresd_wake(&view->store);
    return calendar_save(view, &calendar);
}
