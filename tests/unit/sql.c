#include "sql/sql.h"
#include "base/url.h"
#include "suites.h"

static void names_and_text_stay_inside_their_quotes(void)
{
    const Dialect dialect = {.quote = '`', .backslash_escapes = true};
    g_autoptr(Sql) sql = sql_new(&dialect, "a.b");
    sql_add(sql, "{} {} {0}", SQL_TABLE_NAMED("6` {} pipes"), SQL_STRING("it's \\"));
    g_assert_cmpstr(sql_text(sql), ==, "`a.b`.`6`` {} pipes` 'it''s \\\\' `a.b`.`6`` {} pipes`");
}

static void passwords_are_taken_as_typed(void)
{
    const char *const passwords[] = {"plain", "p@ss", "12/3#x", "a?b", "100%", "a:b@c/d"};
    for (size_t i = 0; i < G_N_ELEMENTS(passwords); i++) {
        g_autofree char *text = g_strdup_printf("mysql://etl:%s@db:3307/shop?sslrootcert=/a@b", passwords[i]);
        g_autoptr(Url) url = url_parse(text, NULL, NULL);
        g_assert_nonnull(url);
        g_assert_cmpstr(url->password, ==, passwords[i]);
        g_assert_cmpstr(url->host, ==, "db");
        g_assert_cmpstr(url_option(url, "sslrootcert"), ==, "/a@b");
    }
}

static void misplaced_password_is_refused_unseen(void)
{
    const char *const texts[] = {"postgres://h/db&password=SECRET", "postgres://h/db?sslmode=disable?password=SECRET"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(url_parse(texts[i], NULL, &error));
        g_assert_null(strstr(error->message, "SECRET"));
    }
}

void add_sql_tests(void)
{
    g_test_add_func("/sql/names-and-text-stay-inside-their-quotes", names_and_text_stay_inside_their_quotes);
    g_test_add_func("/url/passwords-are-taken-as-typed", passwords_are_taken_as_typed);
    g_test_add_func("/url/misplaced-password-is-refused-unseen", misplaced_password_is_refused_unseen);
}
