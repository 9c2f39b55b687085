// Each row's key, and a 64-bit hash of its values.
#pragma once

#include "capture/sorter.h"
#include "model/key.h"

enum { NO_ROW = 0 }; // the hash of a key that is absent, which no row has

typedef struct {
    Keys keys;
    uint64_t *hashes;
    size_t capacity;
} Fingerprints;

// A hash depends on each column's name and value, but not on the columns' order or widths, or those that are null.
bool fingerprints_take(Fingerprints *prints, const Table *table, const Batch *batch, GError **error);
// The same, and adds them to a sorter.
bool fingerprints_sort(Fingerprints *prints, const Table *table, const Batch *batch, Sorter *sorter, GError **error);
void fingerprints_clear(Fingerprints *prints);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fingerprints, fingerprints_clear)

static inline Entry fingerprints_at(const Fingerprints *prints, size_t row)
{
    return (Entry){keys_at(&prints->keys, row), prints->hashes[row]};
}
