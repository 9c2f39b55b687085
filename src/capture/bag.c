#include "capture/bag.h"

bool bag_count_changes(Sorter *source, Sorter *target, Counts *counts, GError **error)
{
    const Entry *ours = NULL, *theirs = NULL;
    for (int order = 0;;) {
        if ((order <= 0 && !sorter_next(source, &ours, error)) || (order >= 0 && !sorter_next(target, &theirs, error)))
            return false;
        if (!ours && !theirs)
            return true;
        order = !theirs ? -1 : !ours ? 1 : slice_compare(ours->key, theirs->key);
        counts->inserted += order < 0;
        counts->deleted += order > 0;
    }
}
