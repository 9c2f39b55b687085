// Reads a table's rows back from the target: now, at a time, by key, or between two times.
#pragma once

#include "job/job.h"
#include "write/recall.h"

typedef struct {
    const char *as_of;      // a date or a time, as the user typed it
    const char *const *key; // a value for each key column
    const char *since, *until;
    // Called before the first row, with the columns to show: the first of those that the rows have.
    void (*start)(void *context, const Table *columns);
    RowFunc each;
    void *context;
} ShowRequest;

// `table` is its name in the job, or in the target. The source is not needed.
bool show_table(const Job *job, const char *table, const ShowRequest *request, GError **error);
