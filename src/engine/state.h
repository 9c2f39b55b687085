// What the target remembers about one of its tables, as JSON in a StateRecord.
#pragma once

#include "write/write.h"

enum { STATE_VERSION = 1 };

typedef enum {
    PHASE_NONE,    // nothing is stored
    PHASE_LOADING, // a first load is filling the hidden table
    PHASE_CREATED, // the table exists, and tidemark has written no rows to it
    PHASE_READY,
} Phase;

// Strings are interned.
typedef struct {
    StateRecord record;
    Phase phase;
    Place source;
    const char *target_location;
    int kind;
    WriteSettings settings;   // those that give the stored rows their meaning
    GPtrArray *columns, *key; // the names of the data columns that tidemark keeps
    bool is_adopted;          // someone else chose the table's types
    const char *index_id;
    const char *zone;
    int64_t last_date;    // NEVER before the first load
    int64_t last_instant; // of the last run that went by the clock, or NEVER
    // While loading:
    const char *load_signature;
    int64_t load_instant;
} State;

bool state_read(State *state, Target *target, const char *table, GError **error);
// Brings `record.body` up to date.
void state_encode(State *state);
void state_clear(State *state);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(State, state_clear)

// How far the table has come, for the run record; NULL before its first load.
const char *state_position(const State *state);
