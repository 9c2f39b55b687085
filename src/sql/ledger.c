// The job's lock, and the two tables in which the target keeps state and the record of runs.
#include "base/text.h"
#include "sql/target.h"

#include <xxhash.h>

#define STATE_TABLE OWN_PREFIX "state"
#define RUNS_TABLE OWN_PREFIX "runs"

// A run that was killed a moment ago may still hold the lock, until its server notices.
enum { LOCK_TRIES = 20, LOCK_PAUSE_MICROS = 50000 };

typedef struct {
    const char *name;
    Kind kind;
    int length;
} LedgerColumn;

static const LedgerColumn state_columns[] = {
    {"table_name", KIND_TEXT, 255}, {"job", KIND_TEXT},   {"version", KIND_INT},
    {"commit_id", KIND_TEXT, 16},   {"state", KIND_TEXT}, {NULL},
};

static const LedgerColumn run_columns[] = {
    {"id", KIND_TEXT, 16},
    {"run_id", KIND_TEXT, 16},
    {"job", KIND_TEXT},
    {"table_name", KIND_TEXT},
    {"business_date", KIND_DATE},
    {"started_at", KIND_TIMESTAMP},
    {"ended_at", KIND_TIMESTAMP},
    {"status", KIND_TEXT, 16},
    {"rows_read", KIND_INT},
    {"inserted", KIND_INT},
    {"updated", KIND_INT},
    {"deleted", KIND_INT},
    {"position_before", KIND_TEXT},
    {"position_after", KIND_TEXT},
    {"error", KIND_TEXT},
    {NULL},
};

static Table *ledger_table(const char *name, const LedgerColumn *columns)
{
    Table *table = table_new(name);
    for (const LedgerColumn *column = columns; column->name; column++) {
        int added = table_add(table, (Column){.name = column->name, .type = type_of(column->kind)});
        table->columns[added].type.length = column->length;
    }
    table->key_width = 1;
    table->columns[0].not_null = true;
    return table;
}

static bool table_exists(Target *target, const char *name, bool *exists, GError **error)
{
    g_autoptr(Table) table = table_new(name);
    bool described = target_db(target)->ops->describe(target_db(target), table, NULL, error);
    *exists = table->width > 0;
    return described;
}

// Looks first, since even CREATE IF NOT EXISTS needs the right to create.
static bool ensure(Target *target, Table *table, GError **error)
{
    bool exists = false;
    if (!table_exists(target, table->name, &exists, error) || !target->ops->fit(target, table, error))
        return false;
    // Of two jobs that create it at once, one may fail, and then finds it there.
    return exists || ddl_create_if_missing(target, table, NULL) || ddl_create_if_missing(target, table, error);
}

bool ledger_acquire(Target *target, const char *job, GError **error)
{
    Db *db = target_db(target);
    g_autofree char *name =
        g_strdup_printf("%s/%s/%s", db->place.file ? "" : db->place.name, db->schema ? db->schema : "", job);
    bool locked = false;
    for (int tries = 0; !locked && tries < LOCK_TRIES; tries++) {
        g_usleep(tries ? LOCK_PAUSE_MICROS : 0);
        if (!db->ops->try_lock(db, XXH3_64bits(name, strlen(name)), &locked, error))
            return false;
    }
    if (!locked)
        return fail(error, ERR_BUSY, "another run holds the job \"%s\"; wait for it to end, and run again", job);
    g_autoptr(Table) state = ledger_table(STATE_TABLE, state_columns);
    g_autoptr(Table) runs = ledger_table(RUNS_TABLE, run_columns);
    return ensure(target, runs, error) && ensure(target, state, error);
}

static bool find_state_table(Target *target, GError **error)
{
    SqlTarget *self = (SqlTarget *)target;
    return self->has_state_table || table_exists(target, STATE_TABLE, &self->has_state_table, error);
}

static char *stored_name(const Target *target, const char *table)
{
    return target->folds_names ? g_ascii_strdown(table, -1) : g_strdup(table);
}

bool ledger_read_state(Target *target, const char *table, StateRecord *state, GError **error)
{
    *state = (StateRecord){.table = g_intern_string(table)};
    if (!find_state_table(target, error))
        return false;
    if (!((SqlTarget *)target)->has_state_table)
        return true;
    g_autofree char *name = stored_name(target, table);
    g_autoptr(Rows) rows =
        db_query(target_db(target), error, "SELECT job, version, commit_id, state FROM {} WHERE table_name = {}",
                 SQL_TABLE_NAMED(STATE_TABLE), SQL_STRING(name));
    if (rows && rows->count) {
        const char *commit_id = rows_text(rows, 0, 2);
        state->job = g_intern_string(rows_text(rows, 0, 0));
        state->version = (int)rows_number(rows, 0, 1);
        g_strlcpy(state->commit_id, commit_id ? commit_id : "", sizeof state->commit_id);
        state->body = g_strdup(rows_text(rows, 0, 3));
    }
    return rows != NULL;
}

GPtrArray *ledger_list_owned(Target *target, const char *job, GError **error)
{
    if (!find_state_table(target, error))
        return NULL;
    if (!((SqlTarget *)target)->has_state_table)
        return g_ptr_array_new();
    return rows_take_names(db_query(target_db(target), error, "SELECT table_name FROM {} WHERE {} IS NULL OR job = {1}",
                                    SQL_TABLE_NAMED(STATE_TABLE), SQL_STRING(job)));
}

// The statement matches one row only if no other commit has touched the state since it was read.
static bool write_state(Target *target, const StateRecord *state, const char *commit_id, GError **error)
{
    Db *db = target_db(target);
    g_autofree char *name = stored_name(target, state->table);
    const SqlPart *const *parts =
        SQL_PARTS(SQL_TABLE_NAMED(STATE_TABLE), SQL_STRING(name), SQL_STRING(state->commit_id), SQL_STRING(state->job),
                  SQL_NUMBER(state->version), SQL_STRING(commit_id), SQL_STRING(state->body),
                  SQL_VERBATIM(db->dialect->share_lock));
    const char *template = "UPDATE {0} SET job = {3}, version = {4}, commit_id = {5}, state = {6} "
                           "WHERE table_name = {1} AND commit_id = {2}";
    if (!commit_id)
        template = "SELECT 1 FROM {0} WHERE table_name = {1} AND commit_id = {2} {7}";
    else if (!state->body)
        template = "DELETE FROM {0} WHERE table_name = {1} AND commit_id = {2}";
    else if (!*state->commit_id)
        template = "INSERT INTO {0} (table_name, job, version, commit_id, state) VALUES ({1}, {3}, {4}, {5}, {6})";
    g_autoptr(Sql) sql = db_sql(db);
    sql_expand(sql, template, parts);
    int64_t changed = 0;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Rows) rows = db_query_sql(db, sql, &changed, &failure);
    if (!rows && !error_is(failure, ERR_DATA)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (!rows || (commit_id ? changed : rows->count) != 1)
        return fail(error, ERR_STALE, "another run has written %s since this one began; nothing of this one was kept",
                    state->table);
    return true;
}

static bool write_run(Db *db, const RunRecord *run, GError **error)
{
    g_autoptr(Table) table = ledger_table(RUNS_TABLE, run_columns);
    g_autofree char *message = run->error ? g_utf8_make_valid(run->error, -1) : NULL;
    g_autofree char *id = random_id();
    const Counts *counts = &run->counts;
    return db_run(db, error, "INSERT INTO {} ({}) VALUES ({}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {})",
                  SQL_TABLE(table), SQL_COLUMNS(table), SQL_STRING(id), SQL_STRING(run->run_id), SQL_STRING(run->job),
                  SQL_STRING(run->table), SQL_VALUE(value_word(KIND_DATE, run->date)),
                  SQL_VALUE(value_word(KIND_TIMESTAMP, run->started)),
                  SQL_VALUE(value_word(KIND_TIMESTAMP, run->ended)), SQL_STRING(message ? "failed" : "ok"),
                  SQL_NUMBER(counts->read), SQL_NUMBER(counts->inserted), SQL_NUMBER(counts->updated),
                  SQL_NUMBER(counts->deleted), SQL_STRING(run->position_before), SQL_STRING(run->position_after),
                  SQL_STRING(message));
}

bool ledger_write(Target *target, const Commit *commit, GError **error)
{
    if (!target_db(target)->ops->flush(target_db(target), error))
        return false;
    for (int i = 0; i < commit->state_count; i++)
        if (!write_state(target, &commit->states[i], commit->commit_id, error))
            return false;
    return !commit->run || write_run(target_db(target), commit->run, error);
}
