#include "engine/tasks.h"

#include "base/text.h"
#include "engine/state.h"
#include "job/dated.h"

static const char *fill_in(const char *pattern, const char *table)
{
    g_autoptr(GString) name = g_string_new(pattern);
    g_string_replace(name, "{table}", table, 0);
    return g_intern_string(name->str);
}

Task task_new(const TableSpec *entry, const char *table)
{
    Task task = {*entry, g_intern_string(table)};
    TableSpec *spec = &task.spec;
    spec->from = spec->from || spec->query ? spec->from : task.entry;
    spec->name = spec->to ? fill_in(spec->to, table) : task.entry;
    for (int kind = 0; kind < WRITE_KINDS; kind++) {
        const char **name = &spec->settings[kind].table;
        *name = *name ? fill_in(*name, spec->name) : intern_printf("%s%s", spec->name, write_kinds[kind]->suffix);
    }
    return task;
}

bool name_matches(const char *glob, const char *name)
{
    return g_pattern_match_simple(glob, name);
}

static bool matches_any(const char *const *globs, const char *name)
{
    for (; globs && *globs; globs++)
        if (name_matches(*globs, name))
            return true;
    return false;
}

// Letter case is ignored: leaving a table out is what the user must be able to rely on.
static bool is_excluded(const char *const *globs, const char *name)
{
    g_autofree char *lower_name = g_utf8_casefold(name, -1);
    for (; globs && *globs; globs++) {
        g_autofree char *lower_glob = g_utf8_casefold(*globs, -1);
        if (name_matches(lower_glob, lower_name))
            return true;
    }
    return false;
}

static const char *folded(const Session *session, const char *name)
{
    g_autofree char *lower = session->target->folds_names ? g_ascii_strdown(name, -1) : NULL;
    return g_intern_string(lower ? lower : name);
}

// A table that has an entry of its own, or that an earlier glob took, is not matched again.
static bool add_matches(const TableSpec *glob, const GPtrArray *names, GHashTable *taken, GArray *tasks, GError **error)
{
    bool matched = false;
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (g_str_has_prefix(name, OWN_PREFIX) || !name_matches(glob->name, name))
            continue;
        matched = true;
        if (!is_excluded(glob->exclude, name) && g_hash_table_add(taken, (char *)name)) {
            Task task = task_new(glob, name);
            g_array_append_val(tasks, task);
        }
    }
    return matched || fail(error, ERR_FAILED,
                           "no table of the source matches \"%s\"; check the pattern, the URL, and "
                           "that this user may SELECT from the tables",
                           glob->name);
}

static GArray *expand_globs(Sync *sync, Session *session, const GPtrArray *owned, GError **error)
{
    const GArray *entries = sync->job->tables;
    g_autoptr(GArray) tasks = g_array_new(FALSE, FALSE, sizeof(Task));
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) names = NULL;
    for (guint i = 0; i < entries->len; i++)
        g_hash_table_add(taken, (char *)g_array_index(entries, TableSpec, i).name);
    for (guint i = 0; i < entries->len; i++) {
        const TableSpec *entry = &g_array_index(entries, TableSpec, i);
        if (!spec_is_glob(entry)) {
            Task task = task_new(entry, entry->name);
            g_array_append_val(tasks, task);
            continue;
        }
        if (!names && !(names = session->source->ops->list(session->source, error)))
            return NULL;
        // Within one database, the job's own output is not its input.
        for (guint j = 0; place_is_same(&sync->source, &sync->target) && j < names->len; j++)
            if (g_ptr_array_find((GPtrArray *)owned, folded(session, names->pdata[j]), NULL))
                g_hash_table_add(taken, names->pdata[j]);
        if (!add_matches(entry, names, taken, tasks, error))
            return NULL;
    }
    return g_steal_pointer(&tasks);
}

static bool check_names(const Sync *sync, const Session *session, const GArray *tasks, GError **error)
{
    g_autoptr(GHashTable) writers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        for (int kind = 0; kind < WRITE_KINDS; kind++) {
            const char *name = task->spec.settings[kind].table;
            if (!(task->spec.writes >> kind & 1))
                continue;
            const char *other = g_hash_table_lookup(writers, folded(session, name));
            if (other)
                return fail(error, ERR_CONFIG,
                            "%s and %s would both write the table %s; give one another name with "
                            "`to:` or `table:`",
                            other, task->entry, name);
            if (g_str_has_prefix(name, OWN_PREFIX))
                return fail(error, ERR_CONFIG, "names that start with " OWN_PREFIX " are tidemark's; give %s another",
                            name);
            g_hash_table_insert(writers, (char *)folded(session, name), (char *)task->entry);
        }
    }
    g_autofree char *prefix = g_strconcat(sync->target.space, ".", NULL);
    for (guint i = 0; sync->source.server == sync->target.server && i < tasks->len; i++) {
        const char *from = g_array_index(tasks, Task, i).spec.from;
        if (from &&
            ((sync->source.space == sync->target.space && g_hash_table_contains(writers, folded(session, from))) ||
             (g_str_has_prefix(from, prefix) &&
              g_hash_table_contains(writers, folded(session, from + strlen(prefix))))))
            return fail(
                error, ERR_CONFIG,
                "the job would write to %s, which it reads; give the copy another name with `to:`, or another target",
                from);
    }
    return true;
}

// A rule for many tables must fit one of them, or a misspelt `drop` would let its column through.
static bool check_shared_rules(Source *source, const GArray *tasks, GError **error)
{
    g_autoptr(GHashTable) fitted = g_hash_table_new(NULL, NULL);
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < tasks->len; i++) {
            const TableSpec *spec = &g_array_index(tasks, Task, i).spec;
            g_autoptr(Table) table = NULL;
            for (const ColumnRule *rule = spec->shape.columns; rule && rule->name; rule++) {
                if (!rule->is_optional || g_hash_table_contains(fitted, rule->name))
                    continue;
                if (pass)
                    return fail(error, ERR_CONFIG, "`columns` names \"%s\", which no table has; correct or remove it",
                                rule->name);
                // What cannot be described yet gets the benefit of the doubt.
                if (!table && spec->from && !text_is_dated(spec->from))
                    source->ops->describe(source, spec->from, NULL, &table, NULL);
                if (!table || table_find(table, rule->name) >= 0)
                    g_hash_table_add(fitted, (char *)rule->name);
            }
        }
    }
    return true;
}

static bool keep_chosen(const Sync *sync, GArray *tasks, GError **error)
{
    const char *const *chosen = sync->options->tables;
    g_autofree const char **names = g_new0(const char *, tasks->len + 1);
    for (const char *const *glob = chosen; glob && *glob; glob++) {
        bool found = false;
        for (guint i = 0; i < tasks->len; i++) {
            const Task *task = &g_array_index(tasks, Task, i);
            names[i] = task->spec.name;
            found |= name_matches(*glob, task->spec.name) || name_matches(*glob, task->entry);
        }
        if (!found)
            return fail(error, ERR_CONFIG, "the job has no table \"%s\"; did you mean \"%s\"?", *glob,
                        tasks->len ? nearest_word(*glob, names) : "*");
    }
    for (guint i = tasks->len; i-- > 0;) {
        const Task *task = &g_array_index(tasks, Task, i);
        if (chosen && !matches_any(chosen, task->spec.name) && !matches_any(chosen, task->entry))
            g_array_remove_index(tasks, i);
        else if (sync->options->first_date != sync->options->last_date && !spec_is_dated(&task->spec))
            return fail(error, ERR_CONFIG,
                        "a range of dates needs a dated source, and %s has no {date} in its `from`, "
                        "`query` or `where`; give one date, or choose tables with --table",
                        task->spec.name);
    }
    return true;
}

GArray *tasks_list(Sync *sync, Session *session, GError **error)
{
    g_autoptr(GPtrArray) owned = session->target->ops->list_owned(session->target, sync->name, error);
    g_autoptr(GArray) tasks = owned ? expand_globs(sync, session, owned, error) : NULL;
    if (!tasks)
        return NULL;
    for (guint i = 0; i < tasks->len; i++)
        if (g_array_index(tasks, Task, i).spec.from)
            g_hash_table_add(sync->source_names, (char *)g_array_index(tasks, Task, i).spec.from);
    // Without a job file, a run may name only some of the job's tables.
    for (guint i = 0; !sync->job->name && i < owned->len; i++) {
        g_autofree char *name = g_strdup(owned->pdata[i]);
        g_hash_table_add(sync->source_names, owned->pdata[i]);
        if (g_str_has_suffix(name, history_ops.suffix))
            name[strlen(name) - strlen(history_ops.suffix)] = '\0';
        g_hash_table_add(sync->source_names, (char *)g_intern_string(name));
    }
    return check_names(sync, session, tasks, error) && check_shared_rules(session->source, tasks, error) &&
                   keep_chosen(sync, tasks, error)
               ? g_steal_pointer(&tasks)
               : NULL;
}

// The newest date that every write of the table holds.
static bool find_last_date(Session *session, const Task *task, int64_t *last_date, GError **error)
{
    *last_date = TIME_INFINITY;
    for (int kind = 0; kind < WRITE_KINDS; kind++) {
        if (!(task->spec.writes >> kind & 1))
            continue;
        const char *name = task->spec.settings[kind].table;
        g_auto(State) state = {0};
        g_autoptr(Table) table = NULL;
        if (!state_read(&state, session->target, name, error) ||
            !session->target->ops->describe(session->target, name, &table, error))
            return false;
        *last_date = MIN(*last_date, table ? state.last_date : NEVER);
    }
    return true;
}

bool task_dates(const Sync *sync, Session *session, const Task *task, Dates *dates, GError **error)
{
    const SyncOptions *options = sync->options;
    int64_t today = instant_to_date(sync->started, sync->job->zone) - (sync->job->date == DATE_YESTERDAY);
    dates->are_chosen = options->first_date != NEVER || spec_is_dated(&task->spec);
    dates->next = options->first_date != NEVER ? options->first_date : today;
    dates->last = options->first_date != NEVER ? options->last_date : today;
    dates->are_pending = options->first_date == NEVER && text_is_daily(task->spec.from);
    if (!dates->are_pending)
        return true;
    int64_t loaded = NEVER, oldest = TIME_INFINITY, newest = NEVER, date;
    g_autoptr(GPtrArray) names = session->source->ops->list(session->source, error);
    if (!names || !find_last_date(session, task, &loaded, error))
        return false;
    for (guint i = 0; i < names->len; i++) {
        if (dated_match(task->spec.from, names->pdata[i], &date) && date <= today) {
            oldest = MIN(oldest, date);
            newest = MAX(newest, date);
        }
    }
    dates->next = loaded != NEVER ? loaded + 1 : MIN(oldest, today);
    dates->last = newest != NEVER ? newest : today;
    return true;
}
