// Turns a source's rows into exactly what a target table will hold, or refuses them by key and column.
#pragma once

#include "model/batch.h"

typedef struct Conform Conform;

// `origins` gives each column of `to` its column of `from`, or -1 to make it null. All three must outlive it.
Conform *conform_new(const Table *from, const int *origins, const Table *to);
void conform_free(Conform *conform);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conform, conform_free)

// The result shares the columns that need no change, and lasts until `batch` changes or the next call.
const Batch *conform_apply(Conform *conform, const Batch *batch, GError **error);
// After a failure: the NOT NULL column of `to` in which a zero date would have become null, or -1.
int conform_zero_date_column(const Conform *conform);
