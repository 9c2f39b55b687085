#include "transform/shape.h"

void shape_free(Shape *shape)
{
    if (!shape)
        return;
    table_free(shape->read);
    table_free(shape->rows);
    g_free(shape);
}

int shape_require(const Shape *shape, const char *name, const char *setting, GError **error)
{
    int original = table_find(shape->read, name);
    if (table_find(shape->rows, name) < 0 && original >= 0 && original < shape->rows->width)
        return original;
    return table_require(shape->rows, name, setting, error);
}

// Fills in a rule for each column of the source.
static bool match_rules(const Table *source, const ShapeRules *rules, ColumnRule *matched, GError **error)
{
    for (const ColumnRule *rule = rules->columns; rule && rule->name; rule++) {
        if (rule->is_optional && table_find(source, rule->name) < 0)
            continue;
        int column = table_require(source, rule->name, "columns", error);
        if (column < 0)
            return false;
        matched[column] = *rule;
    }
    g_autofree bool *selected = g_new0(bool, source->width);
    for (const char *const *name = rules->select; name && *name; name++) {
        int column = table_require(source, *name, "select", error);
        if (column < 0)
            return false;
        selected[column] = true;
    }
    for (int i = 0; rules->select && i < source->width; i++)
        matched[i].drop |= !selected[i];
    return true;
}

static bool choose_key(Shape *shape, const Table *source, const char *const *names, GError **error)
{
    Table *rows = shape->rows;
    for (int i = 0; names ? names[i] != NULL : i < source->key_width; i++) {
        const char *name = names ? names[i] : source->columns[source->key[i]].name;
        int column = table_find(shape->read, name);
        if (column < 0 && table_find(source, name) >= 0 && table_find(rows, name) < 0)
            return fail(error, ERR_FAILED, "the key column %s is left out; keep it, or set `key:` to other columns",
                        name);
        if (column < 0 && (column = table_require(rows, name, "key", error)) < 0)
            return false;
        if (rows->key_width == MAX_KEY_COLUMNS - 1)
            return fail(error, ERR_FAILED, "a key has %d columns at most; set a shorter `key:`", MAX_KEY_COLUMNS - 1);
        if (table_is_key(rows, column))
            continue;
        rows->columns[column].not_null = true;
        rows->key[rows->key_width++] = shape->read->key[shape->read->key_width++] = column;
    }
    return true;
}

Shape *shape_new(const Table *source, const ShapeRules *rules, GError **error)
{
    g_autofree ColumnRule *matched = g_new0(ColumnRule, source->width);
    if (!match_rules(source, rules, matched, error))
        return NULL;
    g_autoptr(Shape) shape = g_new(Shape, 1);
    *shape = (Shape){table_project(source, NULL, 0), table_new(source->name), -1};
    shape->rows->comment = source->comment;
    for (int i = 0; i < source->width; i++) {
        if (matched[i].drop)
            continue;
        Column column = source->columns[i];
        table_add(shape->read, column);
        column.name = matched[i].as ? matched[i].as : column.name;
        column.type = matched[i].has_type ? matched[i].type : column.type;
        int twin = table_find(shape->rows, column.name);
        if (twin >= 0 && g_str_equal(shape->rows->columns[twin].name, column.name))
            return fail_null(error, ERR_FAILED, "two columns are named %s; rename one with `as:`", column.name);
        table_add(shape->rows, column);
    }
    if (shape->rows->width == 0)
        return fail_null(error, ERR_FAILED, "no column is left to copy; keep at least one");
    if (!choose_key(shape, source, rules->key, error))
        return NULL;
    if (rules->flag && (shape->flag = table_find(shape->read, rules->flag)) < 0) {
        int column = table_require(source, rules->flag, "flag", error);
        if (column < 0)
            return NULL;
        shape->flag = table_add(shape->read, source->columns[column]);
    }
    return g_steal_pointer(&shape);
}
