/* Rewrites one object, whether a chunk or a shard. */
#include "storage/gather/write/rewrite.h"

kv_decision rewrite_object(write_job *job, const byte_view *current, byte_buffer *built,
                           workspace *space, byte_view *result, error_report *error)
{
    const gather_array *array = job->object->array;
    chunk_rewrite work = {job, space, error, NULL};
    if (job->shape && !current)
        return KV_CHANGE_KEEP;
    byte_view stored = current ? *current : (byte_view){0};
    if (current && !stored.data)
        stored.data = (const uint8_t *)"";
    if ((job->stage == STAGE_HOPEFUL || job->found) && current &&
        rewrite_finds_values(job, stored, space, error))
        job->stage = STAGE_STOPPED;
    if (job->stage == STAGE_STOPPED || job->found)
        return KV_CHANGE_KEEP;
    job->has_cleared = false;
    if (array->metadata->shard) {
        kv_decision decision = rewrite_shard(job, current, built, error);
        *result = buffer_view(built);
        return job->shape && !job->has_cleared && decision == KV_CHANGE_REPLACE ? KV_CHANGE_KEEP
                                                                                : decision;
    }

    /* An uncompressed chunk is put together where it will stay. */
    bool in_place = array->raw && current && current->size == array->chunk_bytes;
    if (in_place) {
        work.elements = (uint8_t *)current->data;
    } else if (array->raw && job->request.operation == KV_UPDATE) {
        if (buffer_reserve(built, array->chunk_bytes, error) < 0)
            return KV_CHANGE_FAILED;
        work.elements = built->data;
    }
    if ((job->shape ? rewrite_trim(&work, 0, stored, result)
                    : rewrite_change(&work, job->tasks, stored, result)) < 0)
        return KV_CHANGE_FAILED;
    if (!result->data)
        return KV_CHANGE_DELETE;
    if (job->shape && !job->has_cleared)
        return KV_CHANGE_KEEP;
    return in_place && result->data == current->data ? KV_CHANGE_EDITED : KV_CHANGE_REPLACE;
}
