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

typedef struct {
    int64_t next, last; // none is left once `next` is the later
    bool are_chosen;    // they were asked for or belong to the source, rather than read off the clock
    bool are_pending;   // they are those that the target lacks
} Dates;

bool task_dates(const Sync *sync, Session *session, const Task *task, Dates *dates, GError **error);
