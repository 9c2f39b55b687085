// Writes the differences that were found, and commits them with the state and the run record.
#include "engine/flow.h"

// Each set of changes costs a few statements, so small batches are gathered.
enum { GATHERED_BYTES = 4 << 20, GATHERED_ROWS = 50000 };

typedef struct {
    const Lane *lane;
    Target *target;
    Moment moment;
    ChangeOp op;
    Batch *gathered;
    Counts counts;
} Applying;

// A change is true only if it survives the target's own spelling of the values.
static bool respell(Applying *applying, GError **error)
{
    const Table *data = applying->lane->write->data;
    bool rewrites = false;
    for (int i = 0; i < data->width; i++)
        rewrites |= (data->columns[i].type.traits & REWRITES) != 0;
    if (!rewrites || applying->op == CHANGE_DELETE)
        return true;
    Scan *scan = applying->target->ops->round_trip(applying->target, data, applying->gathered, error);
    batch_reset(applying->gathered);
    return scan_collect(scan, data, applying->gathered, error);
}

static bool write_changes(Applying *applying, GError **error)
{
    const Write *write = applying->lane->write;
    const Batch *rows = applying->gathered;
    // The hidden table of a first load has no past yet, and its index was just read from it.
    if (applying->lane->mode == LANE_RESUME)
        return (applying->op == CHANGE_INSERT || write_unload(write, applying->target, rows, error)) &&
               (applying->op == CHANGE_DELETE || write_load(write, applying->target, rows, applying->moment, error));
    if (!respell(applying, error))
        return false;
    g_autofree uint8_t *ops = memset(g_malloc(rows->count), applying->op, rows->count);
    g_autofree Moment *moments = g_new(Moment, rows->count);
    for (size_t row = 0; row < rows->count; row++)
        moments[row] = applying->moment;
    return write_apply(write, applying->target, &(Changes){rows, ops, moments}, &applying->counts, error);
}

static bool flush_gathered(Applying *applying, GError **error)
{
    bool written = applying->gathered->count == 0 || write_changes(applying, error);
    batch_reset(applying->gathered);
    return written;
}

static bool apply_batch(void *context, const Batch *batch, GError **error)
{
    Applying *applying = context;
    batch_add_rows(applying->gathered, batch, NULL, batch->count);
    return (batch_size_bytes(applying->gathered) < GATHERED_BYTES && applying->gathered->count < GATHERED_ROWS) ||
           flush_gathered(applying, error);
}

static bool load_batch(void *context, const Batch *batch, GError **error)
{
    const Applying *applying = context;
    return write_load(applying->lane->write, applying->target, batch, applying->moment, error);
}

static bool apply_catch(const Flow *flow, const Lane *lane, Catch *catch, GError **error)
{
    const Table *data = lane->write->data;
    Target *target = flow->sessions->target;
    g_autoptr(Batch) gathered = batch_new(data);
    Moment moment = flow->plan->moment;
    const Write *write = lane->write;
    // A resumed load holds the source as it is now, so its versions start now.
    if (lane->mode == LANE_RESUME && lane->state.load_instant != moment.instant && write->ops->restamp &&
        write->time_column < 0 && target->sets_all && !write->ops->restamp(write, target, moment, error))
        return false;
    Applying applying = {lane, target, moment, .gathered = gathered};
    if (catch->rows && (catch->counts.inserted || catch->counts.deleted))
        return target->ops->clear(target, data, error) &&
               scan_drain(spool_scan(catch->rows), data, load_batch, &applying, error);
    if (!catch->difference)
        return true;
    // Deletes come first, so that a value which moves to another row is never in two at once.
    for (int op = CHANGE_DELETE; op >= CHANGE_INSERT; op--) {
        applying.op = op;
        if (!scan_drain(spool_scan(catch->difference->rows[op]), data, apply_batch, &applying, error) ||
            !flush_gathered(&applying, error))
            return false;
        // Either someone else has deleted rows, which a fresh index will show, or the target cannot find them.
        if (lane->mode == LANE_COMPARE && op != CHANGE_INSERT &&
            (applying.counts.inserted || applying.counts.deleted != catch->counts.deleted))
            return fail(
                error, ERR_DAMAGED,
                "some rows of %s are not found by their key, which it may spell otherwise "
                "than tidemark does; write times there as 2025-03-31 14:05:00, and decimals to the column's scale",
                lane->name);
    }
    if (lane->mode == LANE_RESUME)
        applying.counts.inserted = catch->held + catch->counts.inserted - catch->counts.deleted;
    catch->counts = applying.counts;
    return true;
}

// Building the next index also finds any key that came twice.
static bool advance_index(const Flow *flow, const Lane *lane, Catch *catch, GError **error)
{
    const Table *data = lane->write->data;
    Sorter *news = catch->difference ? catch->difference->news : catch->prints;
    if (!news || !data->key_width || (catch->index && sorter_count(news) == 0))
        return true;
    bool lasts = !flow->plan->sync->options->dry_run;
    Index *next = index_build(flow_folder(flow, lane), lasts, data, catch->index, news, error);
    index_free(catch->index);
    return (catch->index = next) != NULL;
}

static bool guard_against_mass_delete(const Flow *flow, GError **error)
{
    enum { FEWEST_FOR_A_SHARE = 100, FEWEST_FOR_ALL = 10 };
    const Plan *plan = flow->plan;
    int percent = plan->spec->max_deletes_percent;
    for (int i = 0; !plan->sync->options->allow_mass_delete && percent < 100 && i < plan->lane_count; i++) {
        int64_t held = flow->catches[i].held, absent = flow->catches[i].absent;
        if (plan->lanes[i].mode == LANE_COMPARE && ((held >= FEWEST_FOR_A_SHARE && absent * 100 > held * percent) ||
                                                    (held >= FEWEST_FOR_ALL && absent == held)))
            return fail(error, ERR_FAILED,
                        "the source lacks %" G_GINT64_FORMAT " of the %" G_GINT64_FORMAT " rows in %s, so nothing was "
                        "changed; if they are really gone, run with --allow-mass-delete, or raise `max_deletes:`",
                        absent, held, plan->lanes[i].name);
    }
    return true;
}

bool flow_check(Flow *flow, GError **error)
{
    for (int i = 0; i < flow->plan->lane_count; i++)
        if (!advance_index(flow, &flow->plan->lanes[i], &flow->catches[i], error))
            return false;
    return guard_against_mass_delete(flow, error);
}

static void advance_state(const Plan *plan, Lane *lane, const Catch *catch)
{
    State *state = &lane->state;
    state->load_signature = NULL;
    if (plan->sync->options->schema_only) {
        state->phase = lane->mode == LANE_CREATE || state->phase != PHASE_READY ? PHASE_CREATED : PHASE_READY;
        return;
    }
    state->phase = PHASE_READY;
    state->index_id = catch->index ? g_intern_string(index_id(catch->index)) : NULL;
    // Only a write that refuses earlier dates is sure to hold the newest.
    state->last_date = lane->write->ops->check_date ? MAX(state->last_date, plan->moment.date) : plan->moment.date;
    if (!plan->date_is_chosen)
        state->last_instant = MAX(state->last_instant, plan->moment.instant);
}

bool flow_apply(Flow *flow, const char *commit_id, RunRecord *run, GError **error)
{
    Plan *plan = flow->plan;
    Target *target = flow->sessions->target;
    if (plan->ddl_waits && !plan_run_ddl(plan, target, &flow->in_transaction, error))
        return false;
    for (int i = 0; i < plan->lane_count; i++) {
        Lane *lane = &plan->lanes[i];
        if (!flow_begin(flow, error) || !apply_catch(flow, lane, &flow->catches[i], error) ||
            ((lane->mode == LANE_CREATE || lane->mode == LANE_RESUME) &&
             !target->ops->publish(target, lane->write->table, lane->name, error)))
            return false;
        advance_state(plan, lane, &flow->catches[i]);
    }
    run->counts = flow_counts(flow);
    run->position_after = state_position(&plan->lanes[plan->lane_count - 1].state);
    run->ended = instant_now();
    if (!plan_commit(plan, target, commit_id, run, error))
        return false;
    for (int i = 0; !plan->sync->options->schema_only && i < plan->lane_count; i++)
        index_prune(plan->lanes[i].cache, flow->catches[i].index);
    return true;
}
