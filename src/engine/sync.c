#include "engine/sync.h"

#include "base/text.h"
#include "engine/table_run.h"

typedef struct {
    Sync *sync;
    const GArray *tasks;
    atomic_uint next;
    bool *waiting; // for each task, whether it is a large load that waits for all the connections
} Queue;

static void work_through(void *context, int number)
{
    Queue *queue = context;
    Sync *sync = queue->sync;
    // A server that has no connection to spare only makes the run slower.
    if (number && !session_open(&sync->sessions[number], sync, NULL))
        return;
    for (guint i; (i = queue->next++) < queue->tasks->len;) {
        const Task *task = &g_array_index(queue->tasks, Task, i);
        queue->waiting[i] = !table_run(sync, task, &sync->sessions[number], 1, sync->session_count > 1);
        sync->options->progress->tables_done += !queue->waiting[i];
    }
}

// Tables run side by side, one to a connection; then the large first loads, each on all of them.
static void run_tasks(Sync *sync, const GArray *tasks)
{
    g_autofree bool *waiting = g_new0(bool, tasks->len + 1);
    Queue queue = {sync, tasks, .waiting = waiting};
    sync->options->progress->table_count = (int)tasks->len;
    waiting[0] = tasks->len == 1;
    if (tasks->len > 1)
        run_side_by_side(MIN(sync->session_count, (int)tasks->len), work_through, &queue);
    for (guint i = 0; i < tasks->len; i++) {
        if (!waiting[i])
            continue;
        table_run(sync, &g_array_index(tasks, Task, i), sync->sessions, sync->session_count, false);
        sync->options->progress->tables_done++;
    }
}

static GArray *start(Sync *sync, GError **error)
{
    Session *first = sync->sessions;
    if (!session_open(first, sync, error))
        return NULL;
    sync->source = first->source->place;
    sync->target = first->target->place;
    sync->name = sync->job->name ? sync->job->name : sync->source.name;
    sync->session_count = first->target->single_writer ? 1 : sync->job->connections;
    if (!sync_hold(sync, NULL, error))
        return NULL;
    sync->started = instant_now();
    return tasks_list(sync, first, error);
}

bool sync_job(const Job *job, const SyncOptions *options, GError **error)
{
    g_autofree char *id = random_id();
    g_autofree Session *sessions = g_new0(Session, job->connections);
    g_autoptr(GHashTable) source_names = g_hash_table_new(g_str_hash, g_str_equal);
    Sync sync = {
        job, options, .id = id, .source_names = source_names, .sessions = sessions, .lock = PTHREAD_MUTEX_INITIALIZER};
    g_autoptr(GArray) tasks = start(&sync, error);
    if (tasks)
        run_tasks(&sync, tasks);
    for (int i = 0; i < job->connections; i++)
        session_close(&sessions[i]);
    target_free(sync.holder);
    return tasks != NULL;
}
