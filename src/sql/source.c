// The source that every SQL engine shares.
#include "sql/db.h"

typedef struct {
    Source base;
    Db *db;
} SqlSource;

static Db *db_of(Source *source)
{
    return ((SqlSource *)source)->db;
}

static GPtrArray *list(Source *source, GError **error)
{
    return rows_take_names(db_of(source)->ops->list(db_of(source), error));
}

// A name may hold a dot, so it is schema.table only if no table has the whole of it.
static bool describe(Source *source, const char *name, GHashTable *others, Table **table, GError **error)
{
    if (!db_describe(db_of(source), NULL, name, others, table, error))
        return false;
    const char *dot = strchr(name, '.');
    if (*table || !dot || dot == name)
        return true;
    g_autofree char *schema = g_strndup(name, dot - name);
    return db_describe(db_of(source), schema, dot + 1, others, table, error);
}

// The line break ends a comment in the user's text.
static void add_query(Sql *sql, const char *query, const char *alias)
{
    g_autofree char *text = g_strchomp(g_strdup(query));
    while (g_str_has_suffix(text, ";")) {
        text[strlen(text) - 1] = '\0';
        g_strchomp(text);
    }
    sql_add(sql, "({}\n) AS {}", SQL_VERBATIM(text), SQL_NAME(alias));
}

static Table *describe_query(Source *source, const char *query, GError **error)
{
    Db *db = db_of(source);
    g_autoptr(Table) table = table_new("query");
    g_autoptr(Sql) sql = db_sql(db);
    sql_add(sql, "SELECT * FROM ");
    add_query(sql, query, table->name);
    return db->ops->describe_query(db, sql, table, error) ? g_steal_pointer(&table) : NULL;
}

static void add_from(Sql *from, Sql *condition, const Selection *selection)
{
    if (selection->query)
        add_query(from, selection->query, selection->table->name);
    else if (selection->table->restriction)
        from->dialect->add_restricted(from, condition, selection->table);
    else
        sql_add(from, "{}", SQL_TABLE(selection->table));
}

static int open_view(Source **sources, int count, const Selection *selection, GError **error)
{
    g_assert(count > 0);
    g_autofree Db **dbs = g_new(Db *, count);
    for (int i = 0; i < count; i++)
        dbs[i] = db_of(sources[i]);
    g_autoptr(Sql) from = db_sql(dbs[0]);
    g_autoptr(Sql) condition = db_sql(dbs[0]);
    add_from(from, condition, selection);
    return dbs[0]->ops->open_view(dbs, selection->query ? 1 : count, selection->table, from, error);
}

static bool close_view(Source *source, GError **error)
{
    return db_run(db_of(source), error, "ROLLBACK");
}

// Half-open ranges, unbounded at both ends, which the source itself compares.
static GPtrArray *split(Source *source, const Table *table, int count, GError **error)
{
    Db *db = db_of(source);
    g_autoptr(GPtrArray) bounds = g_ptr_array_new_with_free_func((GDestroyNotify)filter_free);
    if (count > 1 && db->ops->find_bounds && !db->ops->find_bounds(db, table, count, bounds, error))
        return NULL;
    GPtrArray *ranges = g_ptr_array_new_with_free_func((GDestroyNotify)filter_free);
    for (guint i = 0; i <= bounds->len; i++) {
        const Filter *low = i ? bounds->pdata[i - 1] : NULL, *high = i < bounds->len ? bounds->pdata[i] : NULL;
        g_ptr_array_add(ranges, filter_and(low ? filter_compare(low->column, FILTER_AT_LEAST, low->value) : NULL,
                                           high ? filter_compare(high->column, FILTER_BELOW, high->value) : NULL));
    }
    return ranges;
}

static Sql *build_select(Db *db, const Selection *selection)
{
    const Table *table = selection->table;
    g_autoptr(Sql) condition = db_sql(db);
    Sql *sql = db_sql(db);
    sql_add(sql, "SELECT {} FROM ", SQL_READS(table, table->name));
    add_from(sql, condition, selection);
    if (selection->where)
        sql_add(condition, "{}({}\n)", SQL_VERBATIM(condition->text.size ? " AND " : ""),
                SQL_VERBATIM(selection->where));
    if (selection->range)
        sql_add(condition, "{}{}", SQL_VERBATIM(condition->text.size ? " AND " : ""),
                SQL_FILTER(selection->range, table->name));
    if (condition->text.size)
        sql_add(sql, " WHERE {}", SQL_PART(condition));
    return sql;
}

static Scan *scan(Source *source, const Selection *selection, GError **error)
{
    g_autoptr(Sql) sql = build_select(db_of(source), selection);
    return db_select(db_of(source), sql, selection->table, error);
}

static char *explain(Source *source, const Selection *selection)
{
    g_autoptr(Sql) sql = build_select(db_of(source), selection);
    return g_strdup(sql_text(sql));
}

static void release(Source *source)
{
    db_of(source)->ops->close(db_of(source));
    g_free(source);
}

Source *sql_source_new(Db *db)
{
    static const SourceOps ops = {list, describe, describe_query, open_view, close_view, split, scan, explain, release};
    if (!db)
        return NULL;
    SqlSource *source = g_new(SqlSource, 1);
    *source = (SqlSource){{&ops, db->place}, db};
    return &source->base;
}
