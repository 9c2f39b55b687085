// Capture by comparing: every row of the source, against the index of what the target holds.
#pragma once

#include "capture/index.h"
#include "capture/spool.h"
#include "model/changes.h"

typedef struct {
    Spool *rows[3]; // by ChangeOp
    Sorter *news;   // the same changes, for the index
    int64_t held;   // rows that the index had
    int64_t absent; // deletes that were inferred from absence
} Difference;

typedef struct Compare Compare;

// `table` and `index` must outlive it. Unless `infers_deletes`, keys that the source lacks are left alone.
Compare *compare_new(const Table *table, const Index *index, bool infers_deletes, const char *folder, GError **error);
void compare_free(Compare *compare);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Compare, compare_free)

// Rows may come in any order. `deleted`, if not NULL, marks the rows that stand for their key's deletion.
bool compare_add(Compare *compare, const Batch *batch, const bool *deleted, GError **error);
// The result belongs to `compare`.
const Difference *compare_finish(Compare *compare, GError **error);
