// Reads the source once, for all of a table's lanes.
#include "capture/bag.h"
#include "engine/flow.h"
#include "model/cast.h"
#include "transform/conform.h"

enum { ROWS_PER_COMMIT = 250000, BYTES_PER_COMMIT = 256 << 20, READ_AHEAD_ROWS = 5000 };

// One range of the source, and the thread that reads it.
typedef struct {
    Flow *flow;
    Session *session;
    const Filter *range;
    bool commits_in_steps;
    int64_t uncommitted_rows, uncommitted_bytes;
    Conform *conforms[WRITE_KINDS];
    Sorter *prints[WRITE_KINDS];
    Fingerprints scratch;
    Buffer flags;
    atomic_bool *any_failed;
    GError *failure;
} Part;

typedef struct {
    const Table *table;
    Sorter *sorter;
    Fingerprints prints;
} Sorting;

static bool sort_batch(void *context, const Batch *batch, GError **error)
{
    Sorting *sorting = context;
    return fingerprints_sort(&sorting->prints, sorting->table, batch, sorting->sorter, error);
}

// The data columns as they are stored now, which may be before the lane's alterations.
static Table *stored_columns(const Flow *flow, const Lane *lane)
{
    Table *table = table_copy(lane->write->data);
    bool is_unaltered = flow->plan->ddl_waits || flow->plan->sync->options->dry_run;
    for (guint i = lane->alterations->len; is_unaltered && i-- > 0;) {
        const Alteration *alteration = &g_array_index(lane->alterations, Alteration, i);
        int at = alteration->column;
        if (at >= lane->write->data->width)
            continue;
        if (!alteration->is_new) {
            table->columns[at] = alteration->was;
            continue;
        }
        memmove(table->columns + at, table->columns + at + 1, (--table->width - at) * sizeof(Column));
        for (int k = 0; k < table->key_width; k++)
            table->key[k] -= table->key[k] > at;
    }
    return table;
}

static Sorter *fingerprint_target(const Flow *flow, const Lane *lane, GError **error)
{
    Target *target = flow->sessions->target;
    g_autoptr(Table) table = stored_columns(flow, lane);
    g_autoptr(Filter) live = lane->write->ops->live(lane->write);
    const Alteration *last =
        lane->alterations->len ? &g_array_index(lane->alterations, Alteration, lane->alterations->len - 1) : NULL;
    if (last && last->is_new && last->column >= lane->write->data->width) // the column that it tests is new
        g_clear_pointer(&live, filter_free);
    g_autoptr(Sorter) sorter = sorter_new(flow_folder(flow, lane), SORTER_BYTES);
    Sorting sorting = {table, sorter};
    bool sorted = scan_drain(scan_read_ahead(target->ops->scan(target, table, live, false, error), table), table,
                             sort_batch, &sorting, error);
    fingerprints_clear(&sorting.prints);
    return sorted ? g_steal_pointer(&sorter) : NULL;
}

static bool start_catch(Flow *flow, const Lane *lane, Catch *catch, GError **error)
{
    const Table *data = lane->write->data;
    const char *folder = flow_folder(flow, lane);
    if (lane_is_loading(lane) || !data->key_width) {
        catch->prints = sorter_new(folder, SORTER_BYTES);
        catch->rows = lane_is_loading(lane) ? NULL : spool_new(data, folder);
        return true;
    }
    if (flow->distrusts_cache || !(catch->index = index_open(lane->cache, lane->state.index_id, data))) {
        g_autoptr(Sorter) held = fingerprint_target(flow, lane, error);
        if (!held ||
            !(catch->index = index_build(folder, !flow->plan->sync->options->dry_run, data, NULL, held, error)))
            return fail_while(error, "reading the target's %s", lane->name);
    }
    return (catch->compare = compare_new(data, catch->index, !flow->plan->spec->ignores_absence, folder, error)) !=
           NULL;
}

static bool finish_catch(Flow *flow, const Lane *lane, Catch *catch, GError **error)
{
    if (catch->compare) {
        const Difference *difference = catch->difference = compare_finish(catch->compare, error);
        if (!difference)
            return false;
        catch->held = difference->held;
        catch->absent = difference->absent;
        catch->counts =
            (Counts){0, spool_count(difference->rows[CHANGE_INSERT]), spool_count(difference->rows[CHANGE_UPDATE]),
                     spool_count(difference->rows[CHANGE_DELETE])};
    } else if (catch->rows) {
        g_autoptr(Sorter) held = fingerprint_target(flow, lane, error);
        if (!held || !bag_count_changes(catch->prints, held, &catch->counts, error))
            return false;
        // Without a key an update looks like a delete and an insert, so only a net loss is suspect.
        catch->held = (int64_t)sorter_count(held);
        catch->absent = MAX(catch->counts.deleted - catch->counts.inserted, 0);
    } else {
        catch->counts.inserted = (int64_t)sorter_count(catch->prints);
    }
    return true;
}

// Marks the rows whose flag says that they are deleted; NULL if the table has no flag.
static const bool *find_flagged(Part *part, const Batch *batch)
{
    const Plan *plan = part->flow->plan;
    if (plan->shape->flag < 0)
        return NULL;
    Type type = type_as_declared(plan->shape->read->columns[plan->shape->flag].type);
    bool *flags = (bool *)buffer_reserve(&part->flags, batch->count);
    g_auto(Buffer) scratch = {0};
    for (size_t row = 0; row < batch->count; row++) {
        Value value = vector_get(&batch->columns[plan->shape->flag], row);
        flags[row] = !value_cast(&value, &type, &scratch) && !value.is_null &&
                     (kind_is_word(type.kind) ? value.word == plan->flag_value.word
                                              : slice_equal(value.bytes, plan->flag_value.bytes));
    }
    return flags;
}

static bool load_rows(Part *part, int index, const Batch *rows, const bool *flagged, GError **error)
{
    const Plan *plan = part->flow->plan;
    const Lane *lane = &plan->lanes[index];
    g_autoptr(Batch) kept = flagged ? batch_new(lane->write->data) : NULL;
    for (uint32_t row = 0; flagged && row < rows->count; row++)
        if (!flagged[row])
            batch_add_rows(kept, rows, &row, 1);
    rows = kept ? kept : rows;
    return fingerprints_sort(&part->scratch, lane->write->data, rows, part->prints[index], error) &&
           (plan->sync->options->dry_run || write_load(lane->write, part->session->target, rows, plan->moment, error));
}

static bool feed_lane(Part *part, int index, const Batch *batch, const bool *flagged, GError **error)
{
    Flow *flow = part->flow;
    const Lane *lane = &flow->plan->lanes[index];
    Catch *catch = &flow->catches[index];
    const Batch *rows = conform_apply(part->conforms[index], batch, error);
    if (!rows) {
        int column = conform_zero_date_column(part->conforms[index]);
        if (column >= 0 && !lane->state.is_adopted)
            flow->zero_date_column = flow->plan->shape->rows->columns[column].name;
        return false;
    }
    if (catch->sample && catch->sample->count < SAMPLE_ROWS)
        batch_add_rows(catch->sample, rows, NULL, MIN(rows->count, SAMPLE_ROWS - catch->sample->count));
    if (catch->compare)
        return compare_add(catch->compare, rows, flagged, error);
    if (lane_is_loading(lane))
        return load_rows(part, index, rows, flagged, error);
    return fingerprints_sort(&part->scratch, lane->write->data, rows, part->prints[index], error) &&
           spool_add(catch->rows, rows, NULL, rows->count, error);
}

static bool feed_lanes(void *context, const Batch *batch, GError **error)
{
    Part *part = context;
    Plan *plan = part->flow->plan;
    if (*part->any_failed) // its error is the one to report
        return false;
    const bool *flagged = find_flagged(part, batch);
    for (int i = 0; i < plan->lane_count; i++)
        if (!feed_lane(part, i, batch, flagged, error))
            return false;
    part->flow->read += (int64_t)batch->count;
    plan->sync->options->progress->read += (int64_t)batch->count;
    part->uncommitted_rows += (int64_t)batch->count;
    part->uncommitted_bytes += (int64_t)batch_size_bytes(batch);
    if (!part->commits_in_steps ||
        (part->uncommitted_rows < ROWS_PER_COMMIT && part->uncommitted_bytes < BYTES_PER_COMMIT))
        return true;
    part->uncommitted_rows = part->uncommitted_bytes = 0;
    Target *target = part->session->target;
    return plan_commit(plan, target, NULL, NULL, error) && target->ops->begin(target, error);
}

static bool put_by(void *spool, const Batch *batch, GError **error)
{
    return spool_add(spool, batch, NULL, batch->count, error);
}

static bool read_part(Part *part, bool is_first, GError **error)
{
    Plan *plan = part->flow->plan;
    const Sync *sync = plan->sync;
    Source *source = part->session->source;
    Target *target = part->session->target;
    const Table *table = plan->selection.table;
    Selection selection = plan->selection;
    selection.range = part->range;
    if (!is_first && !target->ops->begin(target, error))
        return false;
    Scan *scan = source->ops->scan(source, &selection, error);
    if (!scan)
        return fail_while(error, "reading the source%s", selection.where ? " with this table's `where:`" : "");
    if (table->row_estimate < 0 || table->row_estimate > READ_AHEAD_ROWS || table_is_large(table))
        scan = scan_read_ahead(scan, table);
    // A file that is being read cannot be written, so then the reading ends first.
    g_autoptr(Spool) spool = NULL;
    if (part->flow->in_transaction && target->single_writer && place_is_same(&sync->source, &sync->target)) {
        spool = spool_new(table, flow_folder(part->flow, plan->lanes));
        if (!scan_drain(scan, table, put_by, spool, error) || !source->ops->close_view(source, error))
            return false;
        scan = spool_scan(spool);
    }
    return scan_drain(scan, table, feed_lanes, part, error) && (spool || source->ops->close_view(source, error)) &&
           (is_first || plan_commit(plan, target, NULL, NULL, error));
}

static void run_part(void *parts, int number)
{
    Part *part = (Part *)parts + number;
    const Plan *plan = part->flow->plan;
    for (int i = 0; i < plan->lane_count; i++) {
        const Lane *lane = &plan->lanes[i];
        part->conforms[i] = conform_new(plan->shape->read, lane->origins, lane->write->data);
        part->prints[i] = sorter_new(flow_folder(part->flow, lane), SORTER_BYTES);
    }
    if (!read_part(part, number == 0, &part->failure)) {
        *part->any_failed = true;
        session_close(part->session); // another part may be waiting for a row that this one has locked
    }
    for (int i = 0; i < plan->lane_count; i++)
        conform_free(part->conforms[i]);
    fingerprints_clear(&part->scratch);
    buffer_clear(&part->flags);
}

// Opens one view on as many connections as the table can use, and gives a range for each.
static GPtrArray *open_ranges(Flow *flow, GError **error)
{
    const Plan *plan = flow->plan;
    int count = 1;
    // A server that has no connection to spare only makes the load slower.
    while (plan_is_large_load(plan) && count < flow->session_count &&
           session_open(&flow->sessions[count], plan->sync, NULL))
        count++;
    g_autofree Source **sources = g_new(Source *, count);
    for (int i = 0; i < count; i++)
        sources[i] = flow->sessions[i].source;
    count = sources[0]->ops->open_view(sources, count, &plan->selection, error);
    g_autoptr(GPtrArray) ranges =
        count ? sources[0]->ops->split(sources[0], plan->selection.table, count, error) : NULL;
    for (int i = ranges ? (int)ranges->len : count; i < count; i++)
        if (!sources[i]->ops->close_view(sources[i], error))
            return NULL;
    return g_steal_pointer(&ranges);
}

static bool read_ranges(Flow *flow, bool commits_in_steps, GError **error)
{
    g_autoptr(GPtrArray) ranges = open_ranges(flow, error);
    if (!ranges)
        return false;
    atomic_bool any_failed = false;
    g_autofree Part *parts = g_new0(Part, ranges->len);
    for (guint i = 0; i < ranges->len; i++)
        parts[i] = (Part){flow, &flow->sessions[i], ranges->pdata[i], commits_in_steps, .any_failed = &any_failed};
    run_side_by_side((int)ranges->len, run_part, parts);
    GError *failure = NULL;
    for (guint i = 0; i < ranges->len; i++) {
        if (!failure)
            failure = g_steal_pointer(&parts[i].failure);
        g_clear_error(&parts[i].failure);
    }
    for (guint i = 0; i < ranges->len; i++) {
        for (int lane = 0; lane < flow->plan->lane_count; lane++) {
            if (failure || !flow->catches[lane].prints)
                sorter_free(parts[i].prints[lane]);
            else
                sorter_absorb(flow->catches[lane].prints, parts[i].prints[lane], &failure);
        }
    }
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

bool flow_read(Flow *flow, GError **error)
{
    const Plan *plan = flow->plan;
    bool dry_run = plan->sync->options->dry_run, loads = false, all_hidden = true;
    for (int i = 0; i < plan->lane_count; i++) {
        const Lane *lane = &plan->lanes[i];
        if (!start_catch(flow, lane, &flow->catches[i], error))
            return false;
        flow->catches[i].sample = dry_run && lane_is_loading(lane) ? batch_new(lane->write->data) : NULL;
        loads |= lane_is_loading(lane) && !dry_run;
        all_hidden &= !lane_is_loading(lane) || lane_is_hidden(lane);
    }
    if ((loads && !flow_begin(flow, error)) || !read_ranges(flow, loads && all_hidden, error))
        return false;
    for (int i = 0; i < plan->lane_count; i++)
        if (!finish_catch(flow, &plan->lanes[i], &flow->catches[i], error))
            return false;
    return true;
}
