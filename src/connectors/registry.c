#include "connectors/registry.h"

#include "base/text.h"
#include "connectors/mysql/mysql.h"
#include "connectors/postgres/postgres.h"
#include "connectors/sqlite/sqlite.h"

typedef struct {
    const char *scheme;
    bool (*check)(const Url *url, GError **error);
    Db *(*connect)(const Url *url, DbRole role, GError **error);
} Connector;

static const Connector connectors[] = {
    {"mysql", my_check_url, my_connect},      {"mariadb", my_check_url, my_connect},
    {"postgres", pg_check_url, pg_connect},   {"postgresql", pg_check_url, pg_connect},
    {"sqlite", lite_check_url, lite_connect},
};

static const Connector *find(const Url *url, GError **error)
{
    const char *schemes[G_N_ELEMENTS(connectors) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(connectors); i++) {
        if (g_str_equal(connectors[i].scheme, url->scheme))
            return connectors[i].check(url, error) ? &connectors[i] : NULL;
        schemes[i] = connectors[i].scheme;
    }
    g_autofree char *all = g_strjoinv(", ", (char **)schemes);
    return fail_null(error, ERR_CONFIG, "there is no connector for \"%s\"; did you mean \"%s\"? There are: %s",
                     url->scheme, nearest_word(url->scheme, schemes), all);
}

bool connector_check(const Url *url, GError **error)
{
    return find(url, error) != NULL;
}

static Db *connect_as(const Url *url, DbRole role, GError **error)
{
    const Connector *connector = find(url, error);
    Db *db = connector ? connector->connect(url, role, error) : NULL;
    if (!db)
        g_prefix_error(error, "opening the %s: ", role == DB_SOURCE ? "source" : "target");
    return db;
}

Source *source_open(const Url *url, GError **error)
{
    return sql_source_new(connect_as(url, DB_SOURCE, error));
}

Target *target_open(const Url *url, TargetMode mode, GError **error)
{
    return sql_target_new(connect_as(url, mode == TARGET_READ ? DB_TARGET_READ_ONLY : DB_TARGET, error));
}
