#include "storage/model/api/profile.h"

#include "storage/model/object/profile.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_SHOWN = 10,
    MILLISECOND = 1000000,
};

static uint64_t time_of(const void *item)
{
    return gather_profile_time((*(dataset_profile *const *)item)->costs);
}

static int costliest_first(const void *a, const void *b)
{
    return (time_of(a) < time_of(b)) - (time_of(a) > time_of(b));
}

static int describe(const model_file *file, const dataset_profile *record, uint64_t touched,
                    byte_buffer *text, error_report *error)
{
    const model_object *dataset = object_with_token(file, record->token);
    if (dataset)
        dataset_profile_note_path(dataset);
    size_t start = text->size;
    if (buffer_printf(text, error, "  %s: %" PRIu64 " ms\n",
                      record->path ? record->path : "a dataset with no name",
                      gather_profile_time(record->costs) / MILLISECOND) < 0)
        return -1;
    /* A name may hold a newline, or a terminal's commands. */
    for (uint8_t *byte = text->data + start; byte + 1 < text->data + text->size; byte++)
        *byte = *byte < ' ' ? '?' : *byte;
    return gather_profile_describe(record->costs, touched, text, error);
}

int model_file_profile(model_file *file, byte_buffer *text, error_report *error)
{
    if (!file->options.profile || file->users > 1 || file_is_inherited(file))
        return 0;
    size_t count = 0, cursor = 0;
    uint64_t time = 0, touched = 0;
    dataset_profile **records =
        (dataset_profile **)calloc(file->profiles.count + 1, sizeof(dataset_profile *));
    if (!records)
        return error_no_memory(error);
    while ((records[count] = map_next(&file->profiles, &cursor))) {
        time += time_of(&records[count]);
        touched += gather_profile_touched(records[count]->costs);
        count += time_of(&records[count]) > 0;
    }
    qsort((void *)records, count, sizeof(dataset_profile *), costliest_first);
    int status = buffer_printf(
        text, error, "profile of %s: %" PRIu64 " ms for the elements of %zu dataset%s\n",
        kv_location(file->store), time / MILLISECOND, count, count == 1 ? "" : "s");
    for (size_t i = 0; i < count && i < MOST_SHOWN && status == 0; i++)
        status = describe(file, records[i], touched, text, error);
    free((void *)records);
    return status;
}
