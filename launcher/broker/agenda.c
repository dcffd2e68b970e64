/* The agenda as a record, in which a worker hands it to gresd. */
#include "launcher/broker/upkeep.h"

static const struct field agenda_fields[] = {
    FIELD("Wake", struct agenda, wake),
    FIELD("Paths", struct agenda, paths),
};

static const struct field ending_fields[] = {
    FIELD("Uid", struct ending, uid),
    FIELD("Id", struct ending, id),
};

static const struct field pid_fields[] = {{"Pid", FIELD_INT, 0, NULL}};

static const struct row_type agenda_row = ROW_TYPE("Agenda", struct agenda, agenda_fields);
static const struct row_type ending_row = ROW_TYPE("Ending", struct ending, ending_fields);
static const struct row_type pid_row = ROW_TYPE("Watch", pid_t, pid_fields);

void agenda_write(struct text *body, const struct agenda *agenda)
{
    row_write(body, &agenda_row, agenda);
    rows_write(body, &ending_row, agenda->endings, agenda->n_endings);
    rows_write(body, &pid_row, agenda->pids.at, agenda->pids.n);
}

int agenda_read(const struct record *record, struct agenda *ret, struct error *error)
{
    int r = record_get(record, &agenda_row, ret, error);

    if (r >= 0)
        r = record_list(record, &ending_row, &ret->endings, &ret->n_endings, error);
    return r < 0 ? r : record_list(record, &pid_row, &ret->pids.at, &ret->pids.n, error);
}
