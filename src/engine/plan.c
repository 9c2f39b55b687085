#include "engine/plan.h"

#include "base/text.h"
#include "job/dated.h"
#include "model/cast.h"

static bool fail_missing(Source *source, const TableSpec *spec, const char *name, GError **error)
{
    if (text_is_dated(spec->from))
        return fail(error, ERR_FAILED,
                    "the source has no table %s, and that day may only be late; run again once it is "
                    "there, or set `missing: skip`",
                    name);
    g_autoptr(GPtrArray) names = source->ops->list(source, error);
    if (!names)
        return false;
    g_ptr_array_add(names, NULL);
    const char *nearest = nearest_word(name, (const char *const *)names->pdata);
    return fail(error, ERR_FAILED,
                "the source has no table %s that this user may SELECT from; check the name and the "
                "user's GRANTs%s",
                name, nearest ? intern_printf(" (the nearest name is %s)", nearest) : "");
}

static bool describe_source(Plan *plan, Source *source, GError **error)
{
    const TableSpec *spec = plan->spec;
    g_autofree char *name = dated_expand(spec->from, plan->moment.date);
    g_autoptr(Table) table = NULL;
    plan->query = dated_expand(spec->query, plan->moment.date);
    plan->where = dated_expand(spec->where, plan->moment.date);
    if (plan->query ? !(table = source->ops->describe_query(source, plan->query, error))
                    : !source->ops->describe(source, name, plan->sync->source_names, &table, error))
        return false;
    if (!table)
        return (spec->missing == MISSING_SKIP && text_is_dated(spec->from)) || fail_missing(source, spec, name, error);
    if (!(plan->shape = shape_new(table, &spec->shape, error)))
        return false;
    plan->selection = (Selection){plan->shape->read, plan->query, plan->where};
    if (plan->shape->flag < 0)
        return true;
    const Column *flag = &plan->shape->read->columns[plan->shape->flag];
    Type type = type_as_declared(flag->type);
    bool is_truth =
        g_ascii_strcasecmp(spec->flag_value, "true") == 0 || g_ascii_strcasecmp(spec->flag_value, "false") == 0;
    plan->flag_value = value_text(spec->flag_value);
    if (is_truth && type.kind == KIND_INT)
        plan->flag_value = value_word(KIND_BOOL, g_ascii_tolower(*spec->flag_value) == 't');
    const char *why = value_cast(&plan->flag_value, &type, &plan->flag_bytes);
    return !why ||
           fail(error, ERR_FAILED, "the flag column %s is %s, and never holds %s: %s; set `value:` under `deletes:`",
                flag->name, type_name(&type), spec->flag_value, why);
}

// Columns that are yet to be added or changed play no part in a survey.
static bool survey_and_check(Lane *lane, const LaneInputs *inputs, const Dates *dates, GError **error)
{
    const Write *write = lane->write;
    const WriteOps *ops = write->ops;
    if (lane->is_adopting && lane->mode == LANE_COMPARE && ops->survey) {
        Table *part = table_key_only(write->table);
        for (int i = write->data->width; i < write->table->width; i++)
            if (!table_is_key(write->table, i))
                table_add(part, write->table->columns[i]);
        int key_width = write->data->key_width;
        g_autoptr(Write) keys = write_new(ops, &write->settings, write->zone, part, key_width, key_width);
        int64_t newest = NEVER;
        if (!ops->survey(keys, inputs->target, &newest, error))
            return false;
        lane->state.last_date = write->time_column < 0 ? newest : NEVER;
    }
    return !ops->check_date ||
           ops->check_date(write, inputs->moment.date, dates->are_chosen, lane->state.last_date, error);
}

bool plan_make(Plan *plan, const Sync *sync, Session *session, const Task *task, const Dates *dates,
               GHashTable *nullable, GError **error)
{
    int64_t date = dates->next;
    int64_t instant = dates->are_chosen ? instant_from_local(date * MICROS_PER_DAY, sync->job->zone) : sync->started;
    *plan = (Plan){sync, &task->spec, {instant, date}, dates->are_chosen};
    if (!describe_source(plan, session->source, error) || !plan->shape)
        return !*error;
    Table *rows = plan->shape->rows;
    for (int i = 0; i < rows->width; i++)
        rows->columns[i].not_null &= !g_hash_table_contains(nullable, rows->columns[i].name);
    const LaneInputs inputs = {sync, session->target, plan->spec, plan->shape, plan->moment};
    for (int kind = 0; kind < WRITE_KINDS; kind++) {
        if (!(plan->spec->writes >> kind & 1))
            continue;
        Lane *lane = &plan->lanes[plan->lane_count++];
        if (!lane_open(lane, &inputs, kind, error))
            return false;
        // While one write catches up, another that is ahead stays as it is.
        if (dates->are_pending && lane->state.last_date > date) {
            lane_clear(&plan->lanes[--plan->lane_count]);
            continue;
        }
        plan->position_before = state_position(&lane->state);
        if (!survey_and_check(lane, &inputs, dates, error))
            return false;
        // Runs on machines whose clocks disagree still follow each other.
        if (!dates->are_chosen && lane->state.last_instant >= plan->moment.instant)
            plan->moment.instant = lane->state.last_instant + 1;
    }
    return true;
}

void plan_clear(Plan *plan)
{
    for (int i = 0; i < plan->lane_count; i++)
        lane_clear(&plan->lanes[i]);
    g_free(plan->query);
    g_free(plan->where);
    shape_free(plan->shape);
    buffer_clear(&plan->flag_bytes);
    *plan = (Plan){0};
}

bool plan_is_large_load(const Plan *plan)
{
    for (int i = 0; i < plan->lane_count; i++)
        if (plan->lanes[i].mode != LANE_CREATE || !lane_is_hidden(&plan->lanes[i]))
            return false;
    return table_is_large(plan->shape->read) && !plan->sync->options->schema_only;
}

// Commits the states of the lanes that `chosen` picks, all if it is NULL.
static bool commit_states(Plan *plan, Target *target, bool (*chosen)(const Lane *), const char *commit_id,
                          const RunRecord *run, GError **error)
{
    StateRecord records[WRITE_KINDS];
    Commit commit = {records, 0, commit_id, run};
    for (int i = 0; i < plan->lane_count; i++) {
        State *state = &plan->lanes[i].state;
        if ((chosen && !chosen(&plan->lanes[i])) || (!commit_id && !*state->record.commit_id))
            continue;
        if (commit_id && state->phase == PHASE_NONE)
            g_clear_pointer(&state->record.body, g_free);
        else if (commit_id)
            state_encode(state);
        records[commit.state_count++] = state->record;
    }
    if (!target->ops->commit(target, &commit, error))
        return false;
    for (int i = 0; commit_id && i < plan->lane_count; i++)
        if (!chosen || chosen(&plan->lanes[i]))
            g_strlcpy(plan->lanes[i].state.record.commit_id, commit_id, sizeof records->commit_id);
    return true;
}

bool plan_commit(Plan *plan, Target *target, const char *commit_id, const RunRecord *run, GError **error)
{
    return commit_states(plan, target, NULL, commit_id, run, error);
}

static bool is_claimed(const Lane *lane)
{
    return lane->is_claimed;
}

// Recording a hidden table before it is touched lets the next run find it, and stops a stale run's writes to it.
static bool claim_hidden_tables(Plan *plan, Target *target, GError **error)
{
    bool claims = false;
    for (int i = 0; i < plan->lane_count; i++) {
        Lane *lane = &plan->lanes[i];
        if (lane_is_hidden(lane) && !target->script) {
            lane->state.phase = PHASE_LOADING;
            claims = lane->is_claimed = true;
        }
    }
    g_autofree char *id = random_id();
    return !claims || (target->ops->begin(target, error) && commit_states(plan, target, is_claimed, id, NULL, error));
}

static bool outdates_its_index(const Lane *lane)
{
    return lane->alterations->len && lane->mode == LANE_COMPARE && lane->state.phase == PHASE_READY &&
           !lane->is_adopting;
}

static bool run_ddl(const Lane *lane, Target *target, GError **error)
{
    const Table *table = lane->write->table;
    for (guint i = 0; i < lane->alterations->len; i++) {
        const Alteration *alteration = &g_array_index(lane->alterations, Alteration, i);
        if (!target->ops->alter(target, table, alteration->column, alteration->is_new ? NULL : &alteration->was, error))
            return false;
    }
    if (lane->is_adopting)
        return target->ops->adopt(target, table, error);
    return lane->mode != LANE_CREATE || target->ops->create(target, table, error);
}

bool plan_run_ddl(Plan *plan, Target *target, bool *in_transaction, GError **error)
{
    bool has_ddl = false, outdates = false;
    for (int i = 0; i < plan->lane_count; i++) {
        const Lane *lane = &plan->lanes[i];
        has_ddl |= lane->alterations->len || lane->is_adopting || lane->mode == LANE_CREATE;
        outdates |= outdates_its_index(lane);
    }
    // An altered table's index is given up first, in case this run gets no further.
    g_autofree char *id = random_id();
    if (outdates && !target->script &&
        (!target->ops->begin(target, error) || !commit_states(plan, target, outdates_its_index, id, NULL, error)))
        return false;
    *in_transaction = has_ddl && !target->script && target->transactional_ddl;
    if (*in_transaction && !target->ops->begin(target, error))
        return false;
    for (int i = 0; i < plan->lane_count; i++)
        if (!run_ddl(&plan->lanes[i], target, error))
            return false;
    return true;
}

// Rows can be compared before their table is altered, unless that changes a key or a kind.
static bool ddl_can_wait(const Lane *lane)
{
    const Table *table = lane->write->table;
    bool can_wait = lane->mode == LANE_COMPARE;
    for (guint i = 0; i < lane->alterations->len; i++) {
        const Alteration *alteration = &g_array_index(lane->alterations, Alteration, i);
        can_wait &= alteration->is_new || (!table_is_key(table, alteration->column) &&
                                           alteration->was.type.kind == table->columns[alteration->column].type.kind);
    }
    return can_wait;
}

bool plan_prepare(Plan *plan, Target *target, bool *in_transaction, GError **error)
{
    plan->ddl_waits = !plan->sync->options->schema_only && !target->script;
    for (int i = 0; i < plan->lane_count; i++) {
        Lane *lane = &plan->lanes[i];
        // A hidden table of another shape goes before it is claimed, or a crash would leave it to be resumed.
        if (lane->has_leftover && !target->script &&
            (!target->ops->begin(target, error) || !plan_commit(plan, target, NULL, NULL, error) ||
             !target->ops->drop(target, lane->hidden, error)))
            return false;
        plan->ddl_waits &= ddl_can_wait(lane);
    }
    if (plan->ddl_waits)
        return true;
    if (!claim_hidden_tables(plan, target, error) || !plan_run_ddl(plan, target, in_transaction, error))
        return false;
    // Other connections must see a hidden table.
    if (!*in_transaction || !plan_is_large_load(plan))
        return true;
    *in_transaction = false;
    return plan_commit(plan, target, NULL, NULL, error);
}

bool plan_undo(Plan *plan, Target *target, GError **error)
{
    bool claimed = false;
    for (int i = 0; i < plan->lane_count; i++) {
        Lane *lane = &plan->lanes[i];
        claimed |= lane->is_claimed;
        if (lane->is_claimed)
            lane->state.phase = PHASE_NONE;
    }
    if (!claimed)
        return true;
    if (!target->ops->begin(target, error) || !plan_commit(plan, target, NULL, NULL, error))
        return false;
    for (int i = 0; i < plan->lane_count; i++)
        if (plan->lanes[i].is_claimed && !target->ops->drop(target, plan->lanes[i].hidden, error))
            return false;
    return target->ops->begin(target, error) && commit_states(plan, target, is_claimed, "", NULL, error);
}
