#include "engine/flow.h"

void flow_clear(Flow *flow)
{
    for (int i = 0; i < WRITE_KINDS; i++) {
        Catch *catch = &flow->catches[i];
        compare_free(catch->compare);
        index_free(catch->index);
        sorter_free(catch->prints);
        spool_free(catch->rows);
        batch_free(catch->sample);
    }
}

const char *flow_folder(const Flow *flow, const Lane *lane)
{
    return flow->plan->sync->options->dry_run ? g_get_tmp_dir() : lane->cache;
}

bool flow_begin(Flow *flow, GError **error)
{
    Target *target = flow->sessions->target;
    return flow->in_transaction || (flow->in_transaction = target->ops->begin(target, error));
}

Counts flow_counts(const Flow *flow)
{
    int chosen = 0;
    for (int i = flow->plan->lane_count; i-- > 0;)
        if (flow->plan->lanes[i].mode == LANE_COMPARE)
            chosen = i;
    Counts counts = flow->catches[chosen].counts;
    counts.read = flow->read;
    return counts;
}
