#include "vol/dataset/sample.h"

#include <sys/param.h>

enum {
    MOST_SAMPLES = 32,
    ELEMENTS_PER_SAMPLE = 8, /* so that sampling costs little beside the write */
};

static uint64_t offset_of(const selection *memory, uint64_t ordinal)
{
    if (!memory)
        return ordinal;
    if (memory->form == SELECTION_PRODUCT)
        return selection_product_offset(memory, ordinal);
    if (memory->form == SELECTION_POINTS)
        return memory->points[ordinal];
    const selection_run *run = memory->runs;
    for (; ordinal >= run->length; run++)
        ordinal -= run->length;
    return run->offset + ordinal;
}

/* With `is_wary`, the largest is left out, so that it takes two to change the dataset's chunks. */
static uint64_t mean_size(const conversion_request *request, const gather_transfer *transfer,
                          bool is_wary)
{
    uint64_t count = transfer->file->element_count, bytes = 0, largest = 0;
    uint64_t samples = 1 + MIN(count / ELEMENTS_PER_SAMPLE, MOST_SAMPLES - 1);
    if (is_wary && samples == 1)
        return 0;
    size_t size = H5Tget_size(request->memory_type);
    for (uint64_t i = 0; i < samples; i++) {
        uint64_t offset = offset_of(transfer->memory, count / samples * i + count / samples / 2);
        value_list stored = {0};
        /* The write itself reports what does not convert. */
        if (conversion_write(request, (const uint8_t *)transfer->buffer + offset * size, 1, NULL,
                             &stored, ERROR_IGNORED) < 0)
            return 0;
        bytes += stored.bytes.size;
        largest = MAX(largest, stored.bytes.size);
        value_list_free(&stored);
    }
    return is_wary ? (bytes - largest) / (samples - 1) : bytes / samples;
}

int sample_write(const vol_handle *dataset, const conversion_request *request,
                 const gather_transfer *transfer, bool is_alone, error_report *error)
{
    uint64_t count = transfer->file->element_count;
    if (!type_is_variable(request->stored) || transfer->file->rank == 0 || count == 0 ||
        !transfer->buffer)
        return 0;
    bool is_first = model_dataset_is_untouched(dataset->object);
    if (!is_first && !(is_alone && model_dataset_may_recut(dataset->object)))
        return 0;
    layout_forecast forecast = {.element_size = mean_size(request, transfer, !is_first),
                                .element_count = count};
    return (is_first ? model_dataset_expect : model_dataset_recut)(
        dataset->object, &dataset->file->options, &forecast, error);
}
