#include "write/write.h"

const WriteOps *const write_kinds[WRITE_KINDS] = {[WRITE_MIRROR] = &mirror_ops, [WRITE_HISTORY] = &history_ops};

Write *write_new(const WriteOps *ops, const WriteSettings *settings, GTimeZone *zone, Table *table, int data_width,
                 int key_width)
{
    Write *write = g_new(Write, 1);
    *write = (Write){ops, *settings, zone, table, table_copy(table), .time_column = -1};
    write->data->width = data_width;
    write->data->key_width = key_width;
    return write;
}

void write_free(Write *write)
{
    if (!write)
        return;
    table_free(write->table);
    table_free(write->data);
    g_free(write->ignored);
    g_free(write);
}

bool write_load(const Write *write, Target *target, const Batch *rows, Moment moment, GError **error)
{
    Table own_columns = {.columns = write->table->columns + rows->width, .width = write->table->width - rows->width};
    g_autoptr(Batch) own = batch_new(&own_columns);
    batch_reserve(own, rows->count);
    if (!write->ops->stamp(write, rows, moment, own, error))
        return false;
    g_autoptr(Batch) whole = batch_new_view(write->table->width);
    whole->count = rows->count;
    for (int i = 0; i < whole->width; i++)
        whole->columns[i] = i < rows->width ? rows->columns[i] : own->columns[i - rows->width];
    return target->ops->append(target, write->table, whole, error);
}

// Edits by the key of `table`, whose columns `rows` has.
static bool edit(const Table *table, Target *target, const Batch *rows, int also, GError **error)
{
    int columns[MAX_KEY_COLUMNS + 1];
    memcpy(columns, table->key, sizeof table->key);
    columns[table->key_width] = also;
    g_autoptr(Table) part = table_key_only(table);
    if (also >= 0)
        table_add(part, table->columns[also]);
    g_autoptr(Batch) view = batch_new_view(part->width);
    batch_project(view, rows, columns);
    return (also < 0 ? target->ops->remove : target->ops->update)(target, part, view, error);
}

bool write_unload(const Write *write, Target *target, const Batch *rows, GError **error)
{
    return edit(write->data, target, rows, -1, error);
}

bool write_edit(const Write *write, Target *target, const Batch *rows, int also, GError **error)
{
    return edit(write->table, target, rows, also, error);
}

void write_add_row(const Write *write, Batch *batch, const Batch *from, size_t row, const Value *own)
{
    int data_width = write->data->width;
    batch_reserve(batch, batch->count + 1);
    for (int i = 0; i < batch->width; i++)
        vector_set(&batch->columns[i], batch->count,
                   i < data_width ? vector_get(&from->columns[i], row) : own[i - data_width]);
    batch->count++;
}
