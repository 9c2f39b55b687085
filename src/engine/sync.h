// Runs a job once.
#pragma once

#include "job/job.h"

#include <stdatomic.h>

typedef struct {
    const char *table;
    int64_t date;
    Counts counts;
    int64_t resumed; // rows of an interrupted first load that were found in place
    double seconds;
    const char *error;   // NULL if it succeeded
    const char *preview; // what a dry run would do
} TableResult;

// Any thread may read this while the job runs.
typedef struct {
    _Atomic(const char *) table; // the last to start
    atomic_llong read, expected; // rows
    atomic_int tables_done, table_count;
} Progress;

typedef struct {
    const char *const *tables;     // only those whose names match; NULL for all
    int64_t first_date, last_date; // NEVER without --date
    bool dry_run, schema_only, allow_mass_delete, adopt;
    Progress *progress;
    // Called for each table and date as it ends, by one thread at a time.
    void (*report)(void *context, const TableResult *result);
    void *context;
} SyncOptions;

// False if the job could not start. The failure of a table is only reported.
bool sync_job(const Job *job, const SyncOptions *options, GError **error);
