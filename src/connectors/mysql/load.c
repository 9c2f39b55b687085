// Writing: LOAD DATA LOCAL from memory, or prepared inserts of many rows where the server forbids that.
#include "connectors/mysql/mysql.h"
#include "model/key.h"
#include "sql/delimited.h"

#include <mysqld_error.h>

enum { PENDING_BYTES = 4 << 20, INSERT_BYTES = 1 << 20, INSERT_ROWS = 500, MOST_PARAMETERS = 65535 };

// The server gets the rows being loaded and nothing else, whichever file it asks for.
static int file_open(void **context, const char *name, void *my)
{
    (void)name;
    *context = my;
    return ((Mysql *)my)->loading == NULL;
}

static int file_read(void *context, char *to, unsigned int room)
{
    Mysql *my = context;
    if (my->sent_bytes == my->outgoing.size) {
        my->sent_bytes = my->outgoing.size = 0;
        while (my->loaded_rows < my->loading->count && my->outgoing.size < 16 * (size_t)room)
            delimited_add_row(&my->outgoing, my->loading, my->loaded_rows++, "");
    }
    size_t size = MIN(room, my->outgoing.size - my->sent_bytes);
    memcpy(to, buffer_slice(&my->outgoing).data + my->sent_bytes, size);
    my->sent_bytes += size;
    return (int)size;
}

static void file_close(void *context)
{
    (void)context;
}

static int file_error(void *context, char *message, unsigned int room)
{
    (void)context;
    g_strlcpy(message, "the server asked for a file that was not offered", room);
    return ER_UNKNOWN_ERROR;
}

void my_serve_loads(Mysql *my)
{
    mysql_set_local_infile_handler(my->conn, file_open, file_read, file_close, file_error, my);
}

// LOAD DATA LOCAL skips a duplicate and alters a bad value with no more than a warning, so any warning fails.
static bool check_warnings(Mysql *my, const Table *table, const Batch *rows, size_t first, GError **error)
{
    if (mysql_warning_count(my->conn) == 0)
        return true;
    g_autoptr(Sql) sql = db_sql(&my->base);
    sql_add(sql, "SHOW WARNINGS");
    int64_t unused = 0;
    g_autoptr(Rows) warnings = my->base.ops->query(&my->base, sql, &unused, error);
    for (int i = 0; warnings && i < warnings->count; i++) {
        if (rows_number(warnings, i, 1) == ER_BINLOG_UNSAFE_STATEMENT)
            continue;
        const char *message = rows_text(warnings, i, 2), *place = g_strrstr(message, " at row ");
        size_t row = place ? first + strtoul(place + strlen(" at row "), NULL, 10) - 1 : rows->count;
        my_fail_with((unsigned)rows_number(warnings, i, 1), message, error);
        g_autofree char *key = row < rows->count ? key_describe_row(table, rows, row) : NULL;
        return key ? fail_while(error, "the row with %s", key) : false;
    }
    return warnings &&
           (warnings->count ||
            fail(error, ERR_DATA, "MySQL warned of a value in %s; raise the server's max_error_count to see which",
                 table->name));
}

static bool load_file(Mysql *my, const Table *table, const Batch *rows, GError **error)
{
    g_autoptr(Sql) sql = db_sql(&my->base);
    g_autoptr(Sql) conversions = db_sql(&my->base);
    sql_add(sql, "LOAD DATA LOCAL INFILE 'tidemark' INTO TABLE {} CHARACTER SET utf8mb4 (", SQL_TABLE(table));
    for (int i = 0; i < table->width; i++) {
        const Column *column = &table->columns[i];
        const char *conversion = column->type.kind == KIND_BYTES  ? "{0} = UNHEX(@c{1})"
                                 : my_needs_number(&column->type) ? "{0} = CAST(@c{1} AS UNSIGNED)"
                                                                  : NULL;
        const SqlPart *const *parts = SQL_PARTS(SQL_NAME(column->name), SQL_NUMBER(i));
        sql_add(sql, "{}", SQL_VERBATIM(i ? ", " : ""));
        sql_expand(sql, conversion ? "@c{1}" : "{0}", parts);
        if (conversion) {
            sql_add(conversions, "{}", SQL_VERBATIM(conversions->text.size ? ", " : " SET "));
            sql_expand(conversions, conversion, parts);
        }
    }
    sql_add(sql, "){}", SQL_PART(conversions));
    my->loading = rows;
    my->loaded_rows = my->sent_bytes = my->outgoing.size = 0;
    int64_t loaded = 0;
    g_autoptr(Rows) result = my->base.ops->query(&my->base, sql, &loaded, error);
    my->loading = NULL;
    if (!result || !check_warnings(my, table, rows, 0, error))
        return false;
    return loaded == (int64_t)rows->count ||
           fail(error, ERR_FAILED, "MySQL took %" G_GINT64_FORMAT " of %zu rows for %s", loaded, rows->count,
                table->name);
}

static MYSQL_STMT *prepare_insert(Mysql *my, const Table *table, size_t count, GError **error)
{
    g_autoptr(Sql) row = db_sql(&my->base);
    for (int i = 0; i < table->width; i++) {
        const Type *type = &table->columns[i].type;
        bool as_number = type->kind == KIND_DECIMAL && my_needs_number(type);
        sql_add(row, "{}{}", SQL_VERBATIM(i ? ", " : ""), SQL_VERBATIM(as_number ? "CAST(? AS DECIMAL(20))" : "?"));
    }
    g_autoptr(Sql) sql = db_sql(&my->base);
    sql_add(sql, "INSERT INTO {} ({}) VALUES ", SQL_TABLE(table), SQL_COLUMNS(table));
    for (size_t i = 0; i < count; i++)
        sql_add(sql, "{}({})", SQL_VERBATIM(i ? ", " : ""), SQL_PART(row));
    return my_prepare(my, sql, error);
}

static MYSQL_TIME make_time(Kind kind, int64_t word)
{
    Civil civil = kind == KIND_TIME   ? (Civil){.micros = ABS(word)}
                  : kind == KIND_DATE ? date_to_civil(word)
                                      : timestamp_to_civil(word);
    unsigned seconds = (unsigned)(civil.micros / MICROS_PER_SECOND);
    return (MYSQL_TIME){.year = civil.year,
                        .month = civil.month,
                        .day = kind == KIND_TIME ? seconds / 86400 : (unsigned)civil.day,
                        .hour = seconds / 3600 % 24,
                        .minute = seconds / 60 % 60,
                        .second = seconds % 60,
                        .second_part = civil.micros % MICROS_PER_SECOND,
                        .neg = kind == KIND_TIME && word < 0};
}

static void bind_cell(MYSQL_BIND *bind, MYSQL_TIME *time, const Vector *vector, size_t row)
{
    static const enum enum_field_types types[] = {
        [KIND_BOOL] = MYSQL_TYPE_LONGLONG,    [KIND_INT] = MYSQL_TYPE_LONGLONG,
        [KIND_FLOAT] = MYSQL_TYPE_DOUBLE,     [KIND_DATE] = MYSQL_TYPE_DATE,
        [KIND_TIME] = MYSQL_TYPE_TIME,        [KIND_TIMESTAMP] = MYSQL_TYPE_DATETIME,
        [KIND_INSTANT] = MYSQL_TYPE_DATETIME, [KIND_DECIMAL] = MYSQL_TYPE_NEWDECIMAL,
        [KIND_TEXT] = MYSQL_TYPE_STRING,      [KIND_BYTES] = MYSQL_TYPE_LONG_BLOB,
    };
    *bind = (MYSQL_BIND){.buffer_type = types[vector->kind], .buffer = &vector->words[row]};
    bind->is_null_value = !vector->valid[row];
    bind->is_null = &bind->is_null_value;
    if (!kind_is_word(vector->kind)) {
        Slice bytes = vector_bytes(vector, row);
        bind->buffer = (char *)bytes.data;
        bind->length_value = bind->buffer_length = bytes.size;
        bind->length = &bind->length_value;
    } else if (vector->kind > KIND_FLOAT) {
        *time = make_time(vector->kind, vector->words[row]);
        bind->buffer = time;
    }
}

static size_t range_bytes(const Batch *rows, size_t first, size_t count)
{
    size_t bytes = count * rows->width * 16;
    for (int i = 0; i < rows->width; i++)
        if (!kind_is_word(rows->columns[i].kind))
            bytes += rows->columns[i].words[first + count] - rows->columns[i].words[first];
    return bytes;
}

static bool insert_prepared(Mysql *my, const Table *table, const Batch *rows, GError **error)
{
    size_t most = MIN(INSERT_ROWS, MOST_PARAMETERS / rows->width), prepared_count = 0;
    g_autofree MYSQL_BIND *binds = g_new(MYSQL_BIND, most * rows->width);
    g_autofree MYSQL_TIME *times = g_new(MYSQL_TIME, most * rows->width);
    g_autoptr(MYSQL_STMT) statement = NULL;
    for (size_t first = 0, count; first < rows->count; first += count) {
        count = MIN(most, rows->count - first);
        while (count > 1 && (int64_t)range_bytes(rows, first, count) > MIN(INSERT_BYTES, my->max_packet_bytes))
            count /= 2;
        if ((int64_t)range_bytes(rows, first, count) > my->max_packet_bytes) {
            g_autofree char *key = key_describe_row(table, rows, first);
            return fail(error, ERR_DATA, "the row with %s is too large; raise the server's max_allowed_packet", key);
        }
        if (count != prepared_count) {
            g_clear_pointer(&statement, my_statement_free);
            if (!(statement = prepare_insert(my, table, prepared_count = count, error)))
                return false;
        }
        for (size_t cell = 0; cell < count * rows->width; cell++)
            bind_cell(&binds[cell], &times[cell], &rows->columns[cell % rows->width], first + cell / rows->width);
        if (mysql_stmt_bind_param(statement, binds) || mysql_stmt_execute(statement))
            return my_fail_statement(statement, error);
        if (!check_warnings(my, table, rows, first, error))
            return false;
    }
    return true;
}

// Text calls that year 1 BC, which the server cannot read.
static bool has_year_zero(const Batch *rows)
{
    for (int i = 0; i < rows->width; i++) {
        const Vector *vector = &rows->columns[i];
        int64_t year_one = kind_is_moment(vector->kind) ? type_moment(vector->kind, 1, 1, 0).min : TIME_FIRST_REGULAR;
        for (size_t row = 0; year_one != TIME_FIRST_REGULAR && row < rows->count; row++)
            if (vector->words[row] < year_one && time_is_regular(vector->words[row]))
                return true;
    }
    return false;
}

static bool write_pending(Mysql *my, Pending *pending, GError **error)
{
    bool written = pending->rows->count == 0 || (my->loads_files && !has_year_zero(pending->rows)
                                                     ? load_file
                                                     : insert_prepared)(my, pending->table, pending->rows, error);
    batch_reset(pending->rows);
    return written;
}

bool my_append(Db *db, const Table *table, const Batch *rows, GError **error)
{
    Mysql *my = (Mysql *)db;
    guint at = 0;
    while (at < my->pending->len && g_array_index(my->pending, Pending, at).table != table)
        at++;
    if (at == my->pending->len)
        g_array_append_vals(my->pending, &(Pending){table, batch_new(table)}, 1);
    Pending *pending = &g_array_index(my->pending, Pending, at);
    batch_add_rows(pending->rows, rows, NULL, rows->count);
    return batch_size_bytes(pending->rows) < PENDING_BYTES || write_pending(my, pending, error);
}

bool my_flush(Db *db, GError **error)
{
    Mysql *my = (Mysql *)db;
    while (my->pending->len) {
        Pending pending = g_array_index(my->pending, Pending, 0);
        g_array_remove_index(my->pending, 0);
        bool written = write_pending(my, &pending, error);
        batch_free(pending.rows);
        if (!written)
            return false;
    }
    return true;
}
