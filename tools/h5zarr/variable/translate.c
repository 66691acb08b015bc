/* Reading a source's variable in the reference's axes and the join's encoding. */
#include "codecs/box.h"
#include "source/source.h"
#include "variable/inflate.h"
#include "variable/variable.h"

#include <string.h>

enum {
    SCAN_SIZE = 16 << 20,
    VARIABLE_SCAN_ELEMENTS = 1 << 14
};

static int read_stored(const source_variable *opened, bool may_inflate, const block_buffer *stored,
                       error_report *error)
{
    const placed_dataset from = {.id = opened->id};
    if (!may_inflate || type_is_variable(stored->type))
        return source_read(&from, &stored->block, stored, error);
    inflate_queue queue = {.into = stored};
    int status = inflate_read(&queue, opened->source_name, &from, &stored->block, error);
    if (status == 0)
        status = inflate_finish(&queue, error);
    inflate_free(&queue);
    return status;
}

/* Moves elements, which are in the source's order, to their places. The buffer then owns what they
 * point to. */
static void deliver(const source_variable *opened, const block_buffer *from,
                    const dataset_block *part, const block_buffer *into)
{
    chunk_form box = {.rank = part->rank, .element_size = into->type->size};
    size_t stored[MAX_RANK], from_strides[MAX_RANK], to_strides[MAX_RANK], offset = 0;
    size_t from_size = box.element_size, to_stride = box.element_size;
    for (unsigned axis = from->block.rank; axis-- > 0; from_size *= from->block.shape[axis])
        stored[axis] = from_size;
    for (unsigned axis = box.rank; axis-- > 0; to_stride *= into->block.shape[axis]) {
        int from_axis = opened->axis_of[axis];
        box.shape[axis] = part->shape[axis];
        /* An axis that the source lacks has one step here, or is that of the characters. */
        from_strides[axis] = from_axis == NO_AXIS ? box.element_size : stored[from_axis];
        to_strides[axis] = to_stride;
        offset += (part->start[axis] - into->block.start[axis]) * to_stride;
    }
    size_t skipped = opened->to_characters ? part->start[box.rank - 1] : 0;
    box_copy(&box, (uint8_t *)into->elements + offset, to_strides,
             (uint8_t *)from->elements + skipped, from_strides);
    if (type_is_variable(into->type))
        memset(from->elements, 0, from_size);
}

static dataset_block with_characters(dataset_block strings, bool has_characters, hsize_t width)
{
    if (has_characters)
        strings.shape[strings.rank++] = width;
    return strings;
}

static int recode(source_variable *opened, const block_buffer *stored, const dataset_block *block,
                  block_buffer *recoded, error_report *error)
{
    const join_variable *variable = opened->variable;
    cf_encoding to = variable->encoding;
    if (opened->to_characters)
        to.text = (string_format){.size = variable->string_length->width};
    const dataset_block result = with_characters(*block, opened->to_characters, to.text.size);
    if (variable_buffer_init(variable, recoded, error) < 0 ||
        block_buffer_reset(recoded, &result, error) < 0)
        return -1;
    return cf_recode(&opened->encoding, stored->elements, block_elements(block), &to,
                     recoded->elements, &opened->misfit, error);
}

static int read_once(source_variable *opened, const hsize_t *origin, const dataset_block *part,
                     bool may_inflate, const block_buffer *into, error_report *error)
{
    dataset_block block = {.rank = variable_matched_rank(opened)};
    for (unsigned axis = 0; axis < part->rank; axis++) {
        if (opened->axis_of[axis] == NO_AXIS)
            continue;
        block.start[opened->axis_of[axis]] = part->start[axis] - origin[axis];
        block.shape[opened->axis_of[axis]] = part->shape[axis];
    }
    const dataset_block wanted =
        with_characters(block, opened->from_characters, opened->encoding.text.size);
    bool recodes = variable_needs_recoding(opened);
    block_buffer stored, recoded = {0};
    bool failed = block_buffer_init(&stored, opened->id, error) < 0 ||
                  block_buffer_reset(&stored, &wanted, error) < 0 ||
                  read_stored(opened, may_inflate && wanted.rank > 0, &stored, error) < 0 ||
                  (recodes && recode(opened, &stored, &block, &recoded, error) < 0);
    if (!failed)
        deliver(opened, recodes ? &recoded : &stored, part, into);
    block_buffer_free(&stored);
    block_buffer_free(&recoded);
    return failed ? -1 : 0;
}

int variable_read(source_variable *opened, const hsize_t *origin, const dataset_block *part,
                  bool may_inflate, const block_buffer *into, error_report *error)
{
    opened->misfit = CF_FITS;
    if (!opened->is_repeated)
        return read_once(opened, origin, part, may_inflate, into, error);
    int axis = opened->variable->dataset->join_axis;
    dataset_block step = *part;
    step.shape[axis] = 1;
    for (; step.start[axis] < part->start[axis] + part->shape[axis]; step.start[axis]++)
        if (read_once(opened, origin, &step, may_inflate, into, error) < 0)
            return -1;
    return 0;
}

typedef struct variable_walk {
    source_variable *opened;
    placed_dataset expected;
    block_buffer expected_values;
} variable_walk;

static int scan_block(void *context, const block_buffer *buffer, error_report *error)
{
    variable_walk *walk = context;
    return variable_read(walk->opened, walk->expected.origin, &buffer->block, !walk->expected.id,
                         buffer, error);
}

static int compare_block(void *context, const block_buffer *buffer, error_report *error)
{
    variable_walk *walk = context;
    block_buffer *expected = &walk->expected_values;
    if (walk->expected.id && (block_buffer_reset(expected, &buffer->block, error) < 0 ||
                              source_read(&walk->expected, &buffer->block, expected, error) < 0 ||
                              blocks_compare(walk->opened->variable, buffer, expected, error) < 0))
        return -1;
    return convert_check_interrupt(error);
}

int variable_scan(source_variable *opened, hid_t expected, error_report *error)
{
    variable_walk walk = {opened, .expected.id = expected};
    block_buffer values = {0};
    dataset_block stored;
    int status = -1;
    if (block_elements(&opened->whole) == 0)
        return 0;
    if (variable_buffer_init(opened->variable, &values, error) < 0 ||
        variable_buffer_init(opened->variable, &walk.expected_values, error) < 0)
        goto done;
    if (block_of_dataset(opened->id, &stored, error) < 0)
        goto done;
    dataset_block chunk = block_of_chunk(opened->id, &stored), block = opened->whole;
    for (unsigned axis = 0; axis < block.rank; axis++)
        if (opened->axis_of[axis] != NO_AXIS)
            block.shape[axis] = chunk.shape[opened->axis_of[axis]];
    block_widen(&block, opened->whole.shape,
                type_is_variable(values.type) ? VARIABLE_SCAN_ELEMENTS
                                              : SCAN_SIZE / values.type->size);
    status = block_walk_run(&(block_walk){.region = opened->whole,
                                          .shape = block.shape,
                                          .buffer = &values,
                                          .read = scan_block,
                                          .use = compare_block,
                                          .context = &walk},
                            error);
done:
    block_buffer_free(&values);
    block_buffer_free(&walk.expected_values);
    return status;
}
