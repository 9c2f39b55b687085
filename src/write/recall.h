// Reading back what a write has kept. Rows come in key order, with the stored table's columns.
#pragma once

#include "write/write.h"

// `op` says something only for recall_changes.
typedef bool (*RowFunc)(void *context, const Batch *batch, size_t row, ChangeOp op, GError **error);

typedef struct {
    const Write *write;
    Target *target;
    const Filter *filter; // narrows the rows; may be NULL
    RowFunc each;
    void *context;
} Recall;

// The stored rows that pass the filter.
bool recall_stored(const Recall *recall, GError **error);
// These two need a history. Times are instants, or by day the local midnight that starts a date.
bool recall_as_of(const Recall *recall, int64_t time, GError **error);
// Each key that differs between the two times: as it was if it is deleted, and otherwise as it became.
bool recall_changes(const Recall *recall, int64_t before, int64_t after, GError **error);
