#include "write/recall.h"

#include "model/key.h"
#include "write/validity.h"

typedef struct {
    const Recall *recall;
    int64_t before, after;
    Keys keys;
    Batch *leaving; // a version that was valid only before, until it is known whether its key has another
    Buffer leaving_key;
} Reading;

static bool drain(Reading *reading, const Filter *filter, BatchFunc each, GError **error)
{
    const Table *table = reading->recall->write->table;
    Target *target = reading->recall->target;
    return scan_drain(scan_read_ahead(target->ops->scan(target, table, filter, true, error), table), table, each,
                      reading, error);
}

static bool pass_all(void *context, const Batch *batch, GError **error)
{
    const Recall *recall = ((Reading *)context)->recall;
    for (size_t row = 0; row < batch->count; row++)
        if (!recall->each(recall->context, batch, row, CHANGE_INSERT, error))
            return false;
    return true;
}

bool recall_stored(const Recall *recall, GError **error)
{
    return drain(&(Reading){recall}, recall->filter, pass_all, error);
}

static bool span_has(Span span, int64_t time)
{
    return span.from <= time && time < span.until;
}

static bool pass_valid(void *context, const Batch *batch, GError **error)
{
    const Reading *reading = context;
    const Recall *recall = reading->recall;
    for (size_t row = 0; row < batch->count; row++) {
        Span span;
        if (!span_read(recall->write, batch, row, &span, error) ||
            (span_has(span, reading->after) && !recall->each(recall->context, batch, row, CHANGE_INSERT, error)))
            return false;
    }
    return true;
}

static bool drain_valid(Reading *reading, BatchFunc each, GError **error)
{
    const Write *write = reading->recall->write;
    g_autoptr(Filter) valid =
        filter_and(validity_starts_by(write, reading->after), validity_ends_after(write, reading->before));
    Filter both = {.op = FILTER_AND, .left = valid, .right = (Filter *)reading->recall->filter};
    return drain(reading, &both, each, error);
}

bool recall_as_of(const Recall *recall, int64_t time, GError **error)
{
    return drain_valid(&(Reading){recall, time, time}, pass_valid, error);
}

static bool pass_leaving(Reading *reading, GError **error)
{
    const Recall *recall = reading->recall;
    bool passed = !reading->leaving->count || recall->each(recall->context, reading->leaving, 0, CHANGE_DELETE, error);
    batch_reset(reading->leaving);
    return passed;
}

static bool pass_changed(void *context, const Batch *batch, GError **error)
{
    Reading *reading = context;
    const Recall *recall = reading->recall;
    if (!keys_encode(&reading->keys, recall->write->data, batch, error))
        return false;
    for (uint32_t row = 0; row < batch->count; row++) {
        Span span;
        if (!span_read(recall->write, batch, row, &span, error))
            return false;
        if (span_has(span, reading->before) == span_has(span, reading->after))
            continue;
        Slice key = keys_at(&reading->keys, row);
        if (!slice_equal(key, buffer_slice(&reading->leaving_key)) && !pass_leaving(reading, error))
            return false;
        if (span_has(span, reading->before)) {
            batch_add_rows(reading->leaving, batch, &row, 1);
            reading->leaving_key.size = 0;
            buffer_add(&reading->leaving_key, key.data, key.size);
            continue;
        }
        bool existed = reading->leaving->count;
        bool same = existed && rows_equal(reading->leaving, 0, batch, row, recall->write->data->width, NULL);
        batch_reset(reading->leaving);
        if (!same && !recall->each(recall->context, batch, row, existed ? CHANGE_UPDATE : CHANGE_INSERT, error))
            return false;
    }
    return true;
}

bool recall_changes(const Recall *recall, int64_t before, int64_t after, GError **error)
{
    g_autoptr(Batch) leaving = batch_new(recall->write->table);
    Reading reading = {recall, before, after, .leaving = leaving};
    bool done = drain_valid(&reading, pass_changed, error) && pass_leaving(&reading, error);
    keys_clear(&reading.keys);
    buffer_clear(&reading.leaving_key);
    return done;
}
