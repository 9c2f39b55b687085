// Moves one table's rows: from the source, through each lane's capture, into the target.
#pragma once

#include "capture/compare.h"
#include "engine/plan.h"

enum { SAMPLE_ROWS = 3 };

// What a lane has learned from the source's rows.
typedef struct {
    Index *index;
    Compare *compare;
    const Difference *difference;
    Sorter *prints; // of the rows that were loaded, or of a table without a key
    Spool *rows;    // of a table without a key
    Batch *sample;  // in a dry run, the first rows that would be loaded
    Counts counts;
    int64_t held, absent; // rows that the table had, and how many of them the source lacks
} Catch;

typedef struct {
    Plan *plan;
    Session *sessions; // the first is open; the others may be borrowed
    int session_count;
    bool distrusts_cache; // an earlier attempt found it damaged
    bool in_transaction;
    Catch catches[WRITE_KINDS];
    atomic_llong read;
    _Atomic(const char *) zero_date_column; // after a failure, a column that must take NULL
} Flow;

void flow_clear(Flow *flow);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flow, flow_clear)

// Where the lane's spills go: a dry run leaves even the cache alone.
const char *flow_folder(const Flow *flow, const Lane *lane);
bool flow_begin(Flow *flow, GError **error);

// read.c: loads the lanes that are empty, and finds the differences of the others. Those change nothing yet.
bool flow_read(Flow *flow, GError **error);
// apply.c: makes the next indexes, and refuses duplicate keys and mass deletes.
bool flow_check(Flow *flow, GError **error);
// Writes the differences and commits everything, under `commit_id`.
bool flow_apply(Flow *flow, const char *commit_id, RunRecord *run, GError **error);
// The table's counts: those of its first lane that had rows before.
Counts flow_counts(const Flow *flow);
// preview.c: what a dry run prints after the DDL.
bool flow_preview(Flow *flow, GString *text, GError **error);
