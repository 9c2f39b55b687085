// The source's rows as they are now. Under soft deletes a deleted row stays, with the time of its deletion.
#include "model/cast.h"
#include "write/write.h"

static const char DELETED_AT[] = "_deleted_at";

static bool is_soft(const Write *write)
{
    return write->settings.deletes == DELETES_SOFT;
}

static void add_columns(const WriteSettings *settings, Table *table)
{
    if (settings->deletes == DELETES_SOFT)
        table_add(table, (Column){DELETED_AT, .type = type_of(KIND_TIMESTAMP)});
}

static Filter *live(const Write *write)
{
    return is_soft(write) ? filter_is_null(write->table->columns[write->data->width].name) : NULL;
}

static bool stamp(const Write *write, const Batch *rows, Moment moment, Batch *own, GError **error)
{
    (void)moment, (void)error;
    for (size_t row = 0; is_soft(write) && row < rows->count; row++)
        vector_set_null(&own->columns[0], row);
    return true;
}

static bool deletion_time(const Write *write, Moment moment, Value *time, Buffer *scratch, GError **error)
{
    const Type *type = &write->table->columns[write->data->width].type;
    int64_t step = type->kind == KIND_DATE ? MICROS_PER_DAY : type->kind == KIND_TEXT ? 1 : time_step(type->scale);
    *time = value_word(KIND_TIMESTAMP, floor_divide(moment.instant, step) * step);
    return !value_cast(time, type, scratch) || fail(error, ERR_FAILED, "column %s of %s is %s; make it a timestamp",
                                                    DELETED_AT, write->table->name, type_name(type));
}

// Only each key's last change counts.
static bool apply(const Write *write, Target *target, const Changes *changes, const Touched *touched, Counts *counts,
                  GError **error)
{
    const Batch *rows = changes->rows;
    g_autofree size_t *last = g_new0(size_t, rows->count);
    g_autofree size_t *stored_after = g_new0(size_t, rows->count); // the stored row plus one
    for (size_t row = 0; row < rows->count; row++)
        last[touched->first[row]] = row;
    for (size_t row = 0; row < touched->found->count; row++)
        if (touched->owner[row] >= 0)
            stored_after[touched->owner[row]] = row + 1;

    g_autoptr(Batch) deleted = batch_new(write->table);
    g_autoptr(Batch) updated = batch_new(write->table);
    g_autoptr(Batch) inserted = batch_new(write->table);
    g_auto(Buffer) scratch = {0};
    int data_width = write->data->width;
    for (size_t key = 0; key < rows->count; key++) {
        if (touched->first[key] != (int)key)
            continue;
        size_t row = last[key], stored = stored_after[key] - 1;
        bool is_live = stored_after[key] && !(is_soft(write) && touched->found->columns[data_width].valid[stored]);
        Value deleted_at = value_null();
        if (changes->ops[row] == CHANGE_DELETE) {
            if (!is_live)
                continue;
            if (is_soft(write) && !deletion_time(write, changes->moments[row], &deleted_at, &scratch, error))
                return false;
            write_add_row(write, deleted, rows, row, &deleted_at);
            counts->deleted++;
        } else if (!is_live || !rows_equal(rows, row, touched->found, stored, data_width, NULL)) {
            write_add_row(write, stored_after[key] ? updated : inserted, rows, row, &deleted_at);
            *(is_live ? &counts->updated : &counts->inserted) += 1;
        }
    }
    return write_edit(write, target, deleted, is_soft(write) ? data_width : -1, error) &&
           target->ops->update(target, write->table, updated, error) &&
           target->ops->append(target, write->table, inserted, error);
}

const WriteOps mirror_ops = {
    .name = "mirror",
    .suffix = "",
    .add_columns = add_columns,
    .live = live,
    .stamp = stamp,
    .apply = apply,
};
