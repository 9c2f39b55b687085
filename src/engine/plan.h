// One attempt at one table and date: what will be read, and the lanes that it goes to.
#pragma once

#include "engine/lane.h"
#include "engine/tasks.h"

typedef struct {
    const Sync *sync;
    const TableSpec *spec;
    Moment moment;
    bool date_is_chosen;
    char *query, *where;
    Shape *shape; // NULL if the date's table is missing and may be
    Selection selection;
    Value flag_value;
    Buffer flag_bytes;
    Lane lanes[WRITE_KINDS];
    int lane_count;
    bool ddl_waits; // until the rows have been read and checked, so that a refusal leaves the tables as they were
    const char *position_before;
} Plan;

// `nullable` is a set of columns, by their names in the target, that must take NULL whatever the source says.
bool plan_make(Plan *plan, const Sync *sync, Session *session, const Task *task, const Dates *dates,
               GHashTable *nullable, GError **error);
void plan_clear(Plan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

// Whether it is a first load that several connections should share.
bool plan_is_large_load(const Plan *plan);
// Does what must be done before rows are read. Both leave a transaction open only if `*in_transaction`.
bool plan_prepare(Plan *plan, Target *target, bool *in_transaction, GError **error);
// Alters and creates the lanes' tables.
bool plan_run_ddl(Plan *plan, Target *target, bool *in_transaction, GError **error);
// Commits with the lanes' states as they stand, under `commit_id`; with NULL, only checks that they are current.
bool plan_commit(Plan *plan, Target *target, const char *commit_id, const RunRecord *run, GError **error);
// After a failure that trying again will not mend, removes the hidden tables and their state.
bool plan_undo(Plan *plan, Target *target, GError **error);
