// A way of keeping changes in one target table. Writes speak only in the operations of a Target.
#pragma once

#include "model/target.h"

enum { WRITE_MIRROR, WRITE_HISTORY, WRITE_KINDS };
enum { GRAIN_EXACT, GRAIN_DAY };
enum { END_EXCLUSIVE, END_INCLUSIVE };
enum { DELETES_HARD, DELETES_SOFT };

#define OPEN_IS_NULL TIME_ZERO_DATE
#define NEVER TIME_MINUS_INFINITY

typedef struct {
    const char *table;
    // mirror
    int deletes;
    // history
    int grain, end;
    const char *from, *to, *time;
    int64_t open; // the end of an open version: a time, or OPEN_IS_NULL
    const char *const *ignore;
} WriteSettings;

// One batch's changes by key, and the stored rows that they touch.
typedef struct {
    int *first;   // for each change, the first change to the same key
    Batch *found; // stored rows
    int *owner;   // for each of those, the first change to its key, or -1
} Touched;

typedef struct Write Write;

typedef struct {
    const char *name;
    const char *suffix; // of its table's default name
    bool needs_key;
    // Adds the write's own columns to a table of the data columns, and makes its key identify a stored row.
    void (*add_columns)(const WriteSettings *settings, Table *table);
    // Checks the types of those columns. Optional.
    bool (*check)(Write *write, GError **error);
    // Refuses a date that cannot be written after `last_date`. Optional.
    bool (*check_date)(const Write *write, int64_t date, bool is_chosen, int64_t last_date, GError **error);
    // Checks rows that someone else wrote, and finds the newest date in them. Optional.
    bool (*survey)(const Write *write, Target *target, int64_t *last_date, GError **error);
    // Passes the stored rows that stand for the source's present ones.
    Filter *(*live)(const Write *write);
    // Fills `own`, a batch of its own columns, for rows whose keys the table has never held.
    bool (*stamp)(const Write *write, const Batch *rows, Moment moment, Batch *own, GError **error);
    // Makes loaded rows as `stamp` would have made them at `moment`. NULL if that does not depend on the moment.
    bool (*restamp)(const Write *write, Target *target, Moment moment, GError **error);
    // Passes the stored rows that changes may touch. Optional.
    bool (*narrow)(const Write *write, const Changes *changes, Filter **filter, GError **error);
    // Adds the changes that proved true to `counts`.
    bool (*apply)(const Write *write, Target *target, const Changes *changes, const Touched *touched, Counts *counts,
                  GError **error);
} WriteOps;

extern const WriteOps mirror_ops, history_ops;
extern const WriteOps *const write_kinds[WRITE_KINDS];

struct Write {
    const WriteOps *ops;
    WriteSettings settings;
    GTimeZone *zone;
    Table *table;         // as stored: the data columns, then the write's own
    Table *data;          // the data columns alone, with the source's key
    bool *ignored;        // for each data column, or NULL
    int time_column;      // or -1
    bool time_is_instant; // in the source, whatever the target makes of it
};

// Takes `table`, whose key starts with the `key_width` columns of the source's.
Write *write_new(const WriteOps *ops, const WriteSettings *settings, GTimeZone *zone, Table *table, int data_width,
                 int key_width);
void write_free(Write *write);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Write, write_free)

// Looks up the stored rows, and applies the changes to them.
bool write_apply(const Write *write, Target *target, const Changes *changes, Counts *counts, GError **error);
// Appends rows whose keys the table has never held. Several threads may do so at once, each with its own target.
bool write_load(const Write *write, Target *target, const Batch *rows, Moment moment, GError **error);
// Removes every stored row of the keys of `rows`; each key must have exactly one.
bool write_unload(const Write *write, Target *target, const Batch *rows, GError **error);

// For the writes themselves:
// Adds a row to a batch of the stored table: the data columns of `from`, then `own`.
void write_add_row(const Write *write, Batch *batch, const Batch *from, size_t row, const Value *own);
// Updates or removes by the table's key, sending besides it only the column `also`, or none with -1.
bool write_edit(const Write *write, Target *target, const Batch *rows, int also, GError **error);
