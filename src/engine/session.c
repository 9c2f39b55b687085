#include "engine/session.h"

#include "connectors/registry.h"

bool session_open(Session *session, const Sync *sync, GError **error)
{
    TargetMode mode = sync->options->dry_run ? TARGET_READ : TARGET_WRITE;
    return (session->source || (session->source = source_open(sync->job->source, error))) &&
           (session->target || (session->target = target_open(sync->job->target, mode, error)));
}

void session_close(Session *session)
{
    g_clear_pointer(&session->source, source_free);
    g_clear_pointer(&session->target, target_free);
}

bool sync_hold(Sync *sync, bool *was_lost, GError **error)
{
    if (sync->options->dry_run)
        return true;
    pthread_mutex_lock(&sync->lock);
    if (sync->holder && !sync->holder->ops->still_holds(sync->holder)) {
        g_clear_pointer(&sync->holder, target_free);
        sync->lock_was_lost = true;
    }
    if (!sync->holder) {
        sync->holder = target_open(sync->job->target, TARGET_WRITE, error);
        if (sync->holder && !sync->holder->ops->acquire(sync->holder, sync->name, error)) {
            g_prefix_error(error, "in the target: ");
            g_clear_pointer(&sync->holder, target_free);
        }
    }
    bool held = sync->holder != NULL;
    if (was_lost)
        *was_lost = sync->lock_was_lost;
    pthread_mutex_unlock(&sync->lock);
    return held;
}

typedef struct {
    pthread_t thread;
    void (*work)(void *context, int number);
    void *context;
    int number;
} Worker;

static void *worker_run(void *argument)
{
    const Worker *worker = argument;
    worker->work(worker->context, worker->number);
    return NULL;
}

void run_side_by_side(int count, void (*work)(void *context, int number), void *context)
{
    g_autofree Worker *workers = g_new(Worker, count);
    for (int i = 1; i < count; i++) {
        workers[i] = (Worker){.work = work, .context = context, .number = i};
        if (pthread_create(&workers[i].thread, NULL, worker_run, &workers[i]) != 0)
            g_error("cannot start a thread");
    }
    work(context, 0);
    for (int i = 1; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}
