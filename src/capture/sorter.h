// Sorts any number of entries by key in bounded memory. Entries that arrive in order are only passed through.
// No key may be the beginning of another.
#pragma once

#include "capture/run.h"

typedef struct Sorter Sorter;

enum { SORTER_BYTES = 4 << 20 };

Sorter *sorter_new(const char *folder, size_t memory_bytes);
void sorter_free(Sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sorter, sorter_free)

bool sorter_add(Sorter *sorter, const Entry *entry, GError **error);
// Takes another sorter, and with it its entries.
bool sorter_absorb(Sorter *sorter, Sorter *other, GError **error);
uint64_t sorter_count(const Sorter *sorter);

// Sets `*entry` to the next entry, valid until the next call, or to NULL at the end. Nothing may be added after.
bool sorter_next(Sorter *sorter, const Entry **entry, GError **error);
