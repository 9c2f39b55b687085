// Comparing tables that have no key, as multisets of rows.
#pragma once

#include "capture/fingerprint.h"
#include "model/changes.h"

// Both sorters hold fingerprints. Counts the rows that only the source has as inserted, and the reverse as deleted.
bool bag_count_changes(Sorter *source, Sorter *target, Counts *counts, GError **error);
