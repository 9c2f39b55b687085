// What the threads of one run share, and what each has to itself.
#pragma once

#include "engine/sync.h"

#include <pthread.h>

// A connection to each end, opened when it is needed.
typedef struct {
    Source *source;
    Target *target;
} Session;

typedef struct {
    const Job *job;
    const SyncOptions *options;
    const char *name, *id;
    Place source, target;
    int64_t started;
    GHashTable *source_names; // of every table that the job reads
    Session *sessions;
    int session_count;
    pthread_mutex_t lock; // over `holder`, and reports
    Target *holder;       // the connection that holds the job
    bool lock_was_lost;
} Sync;

bool session_open(Session *session, const Sync *sync, GError **error);
// Abandons uncommitted work.
void session_close(Session *session);

// Makes sure that the run still holds its job, taking it again if the connection was lost. `was_lost`, which
// may be NULL, tells whether that has ever happened.
bool sync_hold(Sync *sync, bool *was_lost, GError **error);

// Runs `work` for each number below `count` at once: the first on this thread.
void run_side_by_side(int count, void (*work)(void *context, int number), void *context);
