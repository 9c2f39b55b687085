// What a connector gives the engine to read from. One thread at a time uses a Source.
#pragma once

#include "model/scan.h"

// Where a source or target is. Interned, and free of secrets.
typedef struct {
    const char *location;       // as it was reached
    const char *identity;       // the same by whichever address it is reached; NULL if the server cannot tell
    const char *file;           // if it is a local file
    const char *server, *space; // the identity or location in two parts: the last is the schema of its tables
    const char *name;           // the database's own short name
} Place;

bool place_is_same(const Place *a, const Place *b);

// Which rows to read.
typedef struct {
    const Table *table;  // the columns, as `describe` gave them
    const char *query;   // the user's SQL, in place of the table
    const char *where;   // the user's condition
    const Filter *range; // one of those from `split`
} Selection;

typedef struct Source Source;

typedef struct {
    // The interned names of the tables that a glob may match.
    GPtrArray *(*list)(Source *source, GError **error);
    // Sets `*table` to NULL if there is none. Rows that belong to one of `others`, the set of names that the job
    // reads by themselves, are left out of this table, so that each row is read once.
    bool (*describe)(Source *source, const char *name, GHashTable *others, Table **table, GError **error);
    Table *(*describe_query)(Source *source, const char *query, GError **error);
    // Puts the sources on one consistent view of the rows, and returns how many of them, from the first, are
    // on it: at least one, or 0 on failure.
    int (*open_view)(Source **sources, int count, const Selection *selection, GError **error);
    bool (*close_view)(Source *source, GError **error);
    // At most `count` filters, which between them pass each row once. A lone one is NULL.
    GPtrArray *(*split)(Source *source, const Table *table, int count, GError **error);
    Scan *(*scan)(Source *source, const Selection *selection, GError **error);
    // What `scan` would run, for people.
    char *(*explain)(Source *source, const Selection *selection);
    void (*free)(Source *source);
} SourceOps;

struct Source {
    const SourceOps *ops;
    Place place;
};

static inline void source_free(Source *source)
{
    if (source)
        source->ops->free(source);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)
