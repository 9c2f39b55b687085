// What a capture hands to a write.
#pragma once

#include "model/batch.h"

typedef enum {
    CHANGE_INSERT, // the capture believes that the key is new; a write checks
    CHANGE_UPDATE,
    CHANGE_DELETE, // only the key columns count
} ChangeOp;

static inline const char *change_op_name(ChangeOp op)
{
    static const char *const names[] = {"insert", "update", "delete"};
    return names[op];
}

// When a change happened.
typedef struct {
    int64_t instant;
    int64_t date; // the business date
} Moment;

// Changes in the order in which they happened. A key may come more than once.
typedef struct {
    const Batch *rows;
    const uint8_t *ops;    // a ChangeOp for each row
    const Moment *moments; // one for each row
} Changes;

typedef struct {
    int64_t read, inserted, updated, deleted;
} Counts;
