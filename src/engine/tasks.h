// From a job's entries and globs to the tables of one run, and from a table to its dates.
#pragma once

#include "engine/session.h"

// One table of the job. `spec.name` is its name in the target, and the names of its writes are filled in.
typedef struct {
    TableSpec spec;
    const char *entry; // what the job calls it
} Task;

// The task of a table that `entry` of the job names or matches.
Task task_new(const TableSpec *entry, const char *table);
bool name_matches(const char *glob, const char *name);

// Of Task. Fills in `sync->source_names`.
GArray *tasks_list(Sync *sync, Session *session, GError **error);

// The dates to run, from `*first` to `*last`; none if the first is the later. `*chosen` is whether they were asked
// for or found, rather than read off the clock.
bool task_dates(const Sync *sync, Session *session, const Task *task, int64_t *first, int64_t *last, bool *chosen,
                GError **error);
