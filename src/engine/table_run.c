#include "engine/table_run.h"

#include "base/text.h"
#include "connectors/registry.h"
#include "engine/flow.h"
#include "job/dated.h"

// About 16 seconds in all, which outlasts a server's restart.
enum { RETRIES = 6, FIRST_PAUSE_MICROS = 250000 };

typedef struct {
    Sync *sync;
    const Task *task;
    Session *sessions;
    int session_count;
    bool may_wait, waits;
    Dates dates;
    bool has_dates, is_skipped;
    // What one date's attempts hand on to each other:
    GHashTable *nullable;
    bool distrusts_cache;
    char *commit_id; // of the last attempt, whose commit may have succeeded unheard
    RunRecord record;
    int64_t resumed;
    GString *preview;
} TableRun;

static bool read_and_check(TableRun *run, Flow *flow, GError **error)
{
    const SyncOptions *options = run->sync->options;
    int64_t expected = MAX(flow->plan->shape->read->row_estimate, 0);
    options->progress->table = run->task->spec.name;
    options->progress->expected += expected;
    bool read = flow_read(flow, error);
    options->progress->expected += flow->read - expected;
    run->record.counts.read = flow->read;
    const Lane *first = flow->plan->lanes;
    run->resumed = first->mode == LANE_RESUME ? flow->catches[0].held : 0;
    return read && flow_check(flow, error);
}

static bool preview(TableRun *run, Flow *flow, GError **error)
{
    Source *source = run->sessions->source;
    Target *target = run->sessions->target;
    target->script = g_string_truncate(run->preview, 0);
    bool prepared = plan_prepare(flow->plan, target, &flow->in_transaction, error);
    target->script = NULL;
    if (!prepared || run->sync->options->schema_only)
        return prepared;
    g_autofree char *query = source->ops->explain(source, &flow->plan->selection);
    g_string_append_printf(run->preview, "-- in the source:\n%s;\n", query);
    if (!read_and_check(run, flow, error))
        return false;
    run->record.counts = flow_counts(flow);
    return flow_preview(flow, run->preview, error);
}

static bool attempt(TableRun *run, Plan *plan, Flow *flow, GError **error)
{
    const SyncOptions *options = run->sync->options;
    Session *session = run->sessions;
    if (!session_open(session, run->sync, error))
        return false;
    if (!run->has_dates && !(run->has_dates = task_dates(run->sync, session, run->task, &run->dates, error)))
        return false;
    if (run->dates.next > run->dates.last) // no date is pending
        return true;
    if (!plan_make(plan, run->sync, session, run->task, &run->dates, run->nullable, error))
        return false;
    run->is_skipped = !plan->shape;
    if (plan->lane_count == 0 || g_strcmp0(run->commit_id, plan->lanes[0].state.record.commit_id) == 0)
        return true;
    run->waits = run->may_wait && plan_is_large_load(plan);
    if (run->waits)
        return true;
    run->may_wait = false;
    run->record.date = run->dates.next;
    run->record.position_before = plan->position_before;
    run->record.counts = (Counts){0};
    if (options->dry_run)
        return preview(run, flow, error);
    if (!plan_prepare(plan, session->target, &flow->in_transaction, error) ||
        (!options->schema_only && !read_and_check(run, flow, error)))
        return false;
    g_free(run->commit_id);
    run->commit_id = random_id();
    return flow_apply(flow, run->commit_id, &run->record, error);
}

static void close_sessions(TableRun *run)
{
    for (int i = 0; i < run->session_count; i++)
        session_close(&run->sessions[i]);
}

// Decides whether to try again, and waits if need be.
static bool should_retry(TableRun *run, const Flow *flow, const GError *failure, int *retries)
{
    if (flow->zero_date_column && g_hash_table_add(run->nullable, (char *)flow->zero_date_column))
        return true;
    if (error_is(failure, ERR_DAMAGED) && !run->distrusts_cache)
        return run->distrusts_cache = true;
    // While this run has held the job, a commit before its own can only be the last of a run that was killed.
    bool was_lost = true;
    bool overtaken = error_is(failure, ERR_STALE) && sync_hold(run->sync, &was_lost, NULL) && !was_lost;
    if ((!overtaken && !error_is(failure, ERR_TRANSIENT)) || *retries == RETRIES)
        return false;
    gulong pause = (gulong)FIRST_PAUSE_MICROS << (*retries)++;
    log_line("%s: trying again in %.2g s: %s", run->task->spec.name, (double)pause / 1e6, failure->message);
    g_usleep(pause);
    return true;
}

// As far as the target allows: the failure may be the target's own.
static void record_failure(TableRun *run, Plan *plan, const GError *failure)
{
    Target *target = run->sessions->target = target_open(run->sync->job->target, TARGET_WRITE, NULL);
    if (!target)
        return;
    RunRecord record = run->record;
    record.counts = (Counts){.read = record.counts.read};
    record.ended = instant_now();
    record.position_after = record.position_before;
    record.error = failure->message;
    bool is_final = !error_is(failure, ERR_TRANSIENT) && !error_is(failure, ERR_STALE) && !error_is(failure, ERR_BUSY);
    bool undone = !is_final || plan_undo(plan, target, NULL);
    if (!undone || !target->ops->begin(target, NULL) || !target->ops->commit(target, &(Commit){.run = &record}, NULL))
        close_sessions(run);
}

static bool run_date(TableRun *run, GError **error)
{
    for (int retries = 0, attempts = 0;; attempts++) {
        g_auto(Plan) plan = {0};
        g_auto(Flow) flow = {&plan, run->sessions, run->session_count, run->distrusts_cache};
        g_autoptr(GError) failure = NULL;
        if ((attempts == 0 || sync_hold(run->sync, NULL, &failure)) && attempt(run, &plan, &flow, &failure))
            return true;
        close_sessions(run);
        if (should_retry(run, &flow, failure, &retries))
            continue;
        run->record.date = run->dates.next;
        if (!run->sync->options->dry_run)
            record_failure(run, &plan, failure);
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
}

static void report(TableRun *run, const GError *failure, gint64 started_micros)
{
    Sync *sync = run->sync;
    TableResult result = {
        .table = run->task->spec.name,
        .date = run->dates.next > run->dates.last ? run->dates.next - 1 : run->dates.next,
        .counts = failure ? (Counts){.read = run->record.counts.read} : run->record.counts,
        .resumed = run->resumed,
        .seconds = (double)(g_get_monotonic_time() - started_micros) / 1e6,
        .error = failure ? failure->message : NULL,
        .preview = run->preview->len ? run->preview->str : NULL,
    };
    pthread_mutex_lock(&sync->lock);
    sync->options->report(sync->options->context, &result);
    pthread_mutex_unlock(&sync->lock);
}

bool table_run(Sync *sync, const Task *task, Session *sessions, int session_count, bool may_wait)
{
    g_autoptr(GHashTable) nullable = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    TableRun run = {sync, task, sessions, session_count, may_wait, .nullable = nullable, .preview = text};
    run.dates.next = run.dates.last = instant_to_date(sync->started, sync->job->zone);
    for (bool goes_on = true, in_gap = false; goes_on; run.dates.next++) {
        g_autoptr(GError) failure = NULL;
        gint64 started_micros = g_get_monotonic_time();
        run.record = (RunRecord){sync->id, sync->name, task->spec.name, .started = instant_now()};
        goes_on = run_date(&run, &failure) && run.dates.next < run.dates.last && !run.waits;
        g_clear_pointer(&run.commit_id, g_free);
        if (run.is_skipped && !failure) {
            g_autofree char *name = dated_expand(task->spec.from, run.dates.next);
            if (!in_gap)
                log_line("%s: the source has no table %s; skipping to the next day that it has", task->spec.name, name);
            in_gap = true;
            run.is_skipped = false;
        } else if (!run.waits) {
            in_gap = false;
            report(&run, failure, started_micros);
            goes_on &= !sync->options->schema_only;
        }
    }
    return !run.waits;
}
