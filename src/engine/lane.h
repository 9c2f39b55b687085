// One write of one table: what the target holds for it now, and what must be done before rows can flow.
#pragma once

#include "engine/session.h"
#include "engine/state.h"

typedef enum {
    LANE_CREATE,  // there is no table
    LANE_FILL,    // there is one, and it is empty
    LANE_RESUME,  // an earlier first load left its hidden table
    LANE_COMPARE, // there is one with rows
} LaneMode;

typedef struct {
    int column;
    bool is_new;
    Column was;
} Alteration;

typedef struct {
    LaneMode mode;
    const char *name;   // in the target
    const char *hidden; // what a first load fills, where the write's table is that
    State state;        // as it will be committed
    Write *write;
    int *origins; // for each data column, its column among those read, or -1 if the source no longer has it
    GArray *alterations;
    bool has_leftover; // a hidden table that is of no use
    bool is_claimed;   // this run has recorded the hidden table as its own
    bool is_adopting;
    const char *cache; // the folder of its index
} Lane;

// What a lane is planned from.
typedef struct {
    const Sync *sync;
    Target *target;
    const TableSpec *spec;
    const Shape *shape;
    Moment moment;
} LaneInputs;

// Changes nothing, but for finishing a publication that a crash has cut short.
bool lane_open(Lane *lane, const LaneInputs *inputs, int kind, GError **error);
void lane_clear(Lane *lane);

static inline bool lane_is_hidden(const Lane *lane)
{
    return lane->write->table->name == lane->hidden;
}

static inline bool lane_is_loading(const Lane *lane)
{
    return lane->mode == LANE_CREATE || lane->mode == LANE_FILL;
}

// Such a table is loaded in ranges and in steps.
static inline bool table_is_large(const Table *table)
{
    return table->row_estimate > 100000 || table->bytes_estimate > 64 << 20;
}
