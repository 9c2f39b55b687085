// tidemark sync
#include "base/text.h"
#include "cli/commands.h"
#include "cli/grid.h"
#include "cli/progress.h"
#include "connectors/registry.h"

#include <jansson.h>
#include <math.h>

typedef struct {
    gboolean json;
    Bar *bar;
    GArray *results; // without their texts, for the summary
    int failures;
} Output;

static void print_json(const TableResult *result)
{
    const Counts *counts = &result->counts;
    g_autofree char *table = g_utf8_make_valid(result->table, -1);
    g_autofree char *error = result->error ? g_utf8_make_valid(result->error, -1) : NULL;
    json_t *line = json_pack("{ss ss ss sI sI sI sI sf so* ss*}", "table", table, "date", date_name(result->date),
                             "status", error ? "failed" : "ok", "read", (json_int_t)counts->read, "inserted",
                             (json_int_t)counts->inserted, "updated", (json_int_t)counts->updated, "deleted",
                             (json_int_t)counts->deleted, "seconds", round(result->seconds * 1000) / 1000, "resumed",
                             result->resumed ? json_integer(result->resumed) : NULL, "error", error);
    json_dumpf(line, stdout, JSON_REAL_PRECISION(10));
    json_decref(line);
    putchar('\n');
}

static void report(void *context, const TableResult *result)
{
    Output *output = context;
    bar_hide(output->bar);
    if (result->preview)
        fprintf(output->json ? stderr : stdout, "%s\n", result->preview);
    if (result->error)
        log_line("%s: %s", result->table, result->error);
    if (output->json)
        print_json(result);
    fflush(stdout);
    TableResult kept = *result;
    kept.error = result->error ? "FAILED" : NULL;
    output->failures += result->error != NULL;
    g_array_append_val(output->results, kept);
}

static int by_table_and_date(const void *a, const void *b)
{
    const TableResult *first = a, *second = b;
    int order = strcmp(first->table, second->table);
    return order ? order : (first->date > second->date) - (first->date < second->date);
}

static void print_summary(GArray *results, bool dry_run)
{
    static const char *const titles[] = {"table",   "date",    "read",    "inserted",
                                         "updated", "deleted", "seconds", "status"};
    Grid *grid = grid_new(stderr, G_N_ELEMENTS(titles));
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++) {
        if (i >= 2 && i + 1 < G_N_ELEMENTS(titles))
            grid_align_right(grid, (int)i);
        grid_add(grid, slice_of(titles[i]));
    }
    g_array_sort(results, by_table_and_date);
    for (guint i = 0; i < results->len; i++) {
        const TableResult *result = &g_array_index(results, TableResult, i);
        const Counts *counts = &result->counts;
        const double numbers[] = {(double)counts->read, (double)counts->inserted, (double)counts->updated,
                                  (double)counts->deleted, result->seconds};
        grid_add(grid, slice_of(result->table));
        grid_add(grid, slice_of(date_name(result->date)));
        for (size_t n = 0; n < G_N_ELEMENTS(numbers); n++) {
            g_autofree char *text = g_strdup_printf("%.*f", n + 1 < G_N_ELEMENTS(numbers) ? 0 : 2, numbers[n]);
            grid_add(grid, slice_of(text));
        }
        grid_add(grid, slice_of(result->error ? result->error : dry_run ? "dry run" : "ok"));
    }
    grid_finish(grid);
}

static bool parse_dates(const char *text, GTimeZone *zone, SyncOptions *options, GError **error)
{
    options->first_date = options->last_date = NEVER;
    if (!text)
        return true;
    bool is_yesterday = g_str_equal(text, "yesterday");
    if (is_yesterday || g_str_equal(text, "today"))
        text = date_name(instant_to_date(instant_now(), zone) - is_yesterday);
    const char *dots = strstr(text, "..");
    const Slice ends[] = {{text, dots ? (size_t)(dots - text) : strlen(text)}, slice_of(dots ? dots + 2 : text)};
    int64_t *dates[] = {&options->first_date, &options->last_date};
    Type usual = type_moment(KIND_DATE, 1, 9999, 0);
    for (int i = 0; i < 2; i++)
        if (!date_parse(ends[i], dates[i]) || *dates[i] < usual.min || *dates[i] > usual.max)
            return fail(error, ERR_CONFIG,
                        "--date %s: write a date like 2025-03-31, or a range like 2025-03-01..2025-03-31", text);
    return options->first_date <= options->last_date ||
           fail(error, ERR_CONFIG, "--date %s: give the earlier date first", text);
}

// `settings` holds the text of --capture, --write and --key.
static Job *open_job(char **arguments, char **tables, char *const *settings, GError **error)
{
    static const char *const keys[] = {"capture", "write", "key"};
    guint count = g_strv_length(arguments);
    if (count < 1 || count > 2 ||
        (count == 1 && is_url(arguments[0]) && !g_file_test(arguments[0], G_FILE_TEST_EXISTS)))
        return fail_null(error, ERR_CONFIG,
                         "sync takes a job file, or a source URL and a target URL; see `tidemark sync --help`");
    g_autoptr(Job) job = count == 1 ? job_load(arguments[0], connector_check, error)
                                    : job_from_urls(arguments[0], arguments[1], connector_check, error);
    for (size_t i = 0; job && i < G_N_ELEMENTS(keys); i++) {
        if (settings[i] && count == 1)
            return fail_null(error, ERR_CONFIG, "--%s goes with two URLs; in a job file, set `%s:`", keys[i], keys[i]);
        if (settings[i] && !job_set_default(job, keys[i], settings[i], error)) {
            g_prefix_error(error, "--");
            return NULL;
        }
    }
    if (job && count == 2 && !tables)
        job_add_table(job, "*");
    for (int i = 0; job && count == 2 && tables && tables[i]; i++)
        if (!g_strv_contains((const char *const *)tables + i + 1, tables[i]))
            job_add_table(job, tables[i]);
    return g_steal_pointer(&job);
}

int command_sync(char **given)
{
    g_auto(GStrv) arguments = g_strdupv(given);
    g_auto(GStrv) tables = NULL;
    g_autofree char *date = NULL, *capture = NULL, *write = NULL, *key = NULL;
    gboolean dry_run = FALSE, schema_only = FALSE, allow_mass_delete = FALSE, adopt = FALSE;
    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(TableResult));
    Output output = {.results = results};
    const GOptionEntry entries[] = {
        {"table", 't', 0, G_OPTION_ARG_STRING_ARRAY, &tables, "Only this table, or glob; may be repeated", "T"},
        {"capture", 0, 0, G_OPTION_ARG_STRING, &capture, "With two URLs, how to find changes: compare", "C"},
        {"write", 0, 0, G_OPTION_ARG_STRING, &write, "With two URLs, what to keep: mirror, history", "W[,W]"},
        {"key", 0, 0, G_OPTION_ARG_STRING, &key, "With two URLs, the columns that identify a row", "K[,K]"},
        {"date", 0, 0, G_OPTION_ARG_STRING, &date, "The business date, or a range for a dated source", "D[..D]"},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "Print the DDL, queries and changes; write nothing"},
        {"schema-only", 0, 0, G_OPTION_ARG_NONE, &schema_only, "Create the tables, without rows"},
        {"allow-mass-delete", 0, 0, G_OPTION_ARG_NONE, &allow_mass_delete, "Delete absent rows however many they are"},
        {"adopt", 0, 0, G_OPTION_ARG_NONE, &adopt, "Take over target tables that already hold rows"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &output.json, "Print a line of JSON for each table and date"},
        {NULL},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(Job) job = NULL;
    Progress progress = {0};
    SyncOptions options = {.progress = &progress, .report = report, .context = &output};
    if (!parse_options(&arguments, "JOB.yaml | SOURCE TARGET",
                       "Brings the target up to date, then exits. The first run loads everything.", entries, &error) ||
        !(job = open_job(arguments + 1, tables, (char *[]){capture, write, key}, &error)) ||
        !parse_dates(date, job->zone, &options, &error))
        return exit_with(error);
    options.tables = job->name ? (const char *const *)tables : NULL;
    options.dry_run = dry_run;
    options.schema_only = schema_only;
    options.allow_mass_delete = allow_mass_delete;
    options.adopt = adopt;

    output.bar = bar_start(&progress);
    bool started = sync_job(job, &options, &error);
    bar_stop(output.bar);
    if (!started)
        return exit_with(error);
    if (!output.json)
        print_summary(results, dry_run);
    return output.failures ? EXIT_FAILED : EXIT_DONE;
}
