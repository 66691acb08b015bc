/* What a plain store can hold. */
#include "result/plain.h"

#include "job/tree.h"
#include "result/layout.h"
#include "source/source.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/format/name.h"
#include "vol/copy/record.h"
#include "vol/core/id.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>

enum {
    WIDEST_STRING = 16 << 10, /* every record takes the room of the longest */
    RECORDS_AT_ONCE = 1 << 15
};

typedef enum type_place {
    IN_DATASET,
    IN_RECORD,
    IN_ATTRIBUTE
} type_place;

static bool is_byte(const model_type *type)
{
    return type->kind == TYPE_INTEGER && type->size == 1 && !type->is_signed;
}

/* What the type has that Zarr cannot tell its readers, or NULL. */
static const char *obstacle_in(const model_type *type, type_place place, bool *has_enum)
{
    const char *found = NULL;
    switch (type->kind) {
    case TYPE_STRING:
    case TYPE_FIXED_STRING:
    case TYPE_OPAQUE:
        return NULL;
    case TYPE_ENUM:
        *has_enum |= !type_is_boolean(type);
        return obstacle_in(type->base, place, has_enum);
    case TYPE_COMPOUND:
        for (size_t i = 0; i < type->member_count && !found; i++)
            found = obstacle_in(type->members[i].type, place == IN_DATASET ? IN_RECORD : place,
                                has_enum);
        return found;
    case TYPE_ARRAY:
        if (place == IN_RECORD || (place == IN_DATASET && type_is_variable(type)))
            return place == IN_RECORD ? "arrays inside records" : "an array type of variable size";
        return obstacle_in(type->base, place, has_enum);
    case TYPE_SEQUENCE:
        if (place == IN_ATTRIBUTE || (place == IN_DATASET && is_byte(type->base)))
            return obstacle_in(type->base, place, has_enum);
        return "sequences of variable length";
    case TYPE_OBJECT_REFERENCE:
    case TYPE_REGION_REFERENCE:
    case TYPE_REFERENCE:
        return "references";
    default:
        return type_is_plain_number(type) || type_is_reduced_integer(type) ||
                       type_complex_part(type)
                   ? NULL
                   : "numbers of a kind that Zarr lacks";
    }
}

typedef struct plain_survey {
    name_list refused;
    name_list *simplified;
    const char *path;
    error_report *error;
    bool failed;
} plain_survey;

static int refuse(plain_survey *survey, const char *attribute, const char *obstacle)
{
    char *text = text_format(survey->error, "%s (%s%s%s)", survey->path, obstacle,
                             attribute ? " in its attribute " : "", attribute ? attribute : "");
    if (!text)
        return -1;
    name_list_add(&survey->refused, text);
    free(text);
    return 0;
}

/* Takes over the type. */
static int survey_type(plain_survey *survey, hid_t id, const char *attribute)
{
    bool has_enum = false, is_reference = H5Tdetect_class(id, H5T_REFERENCE) > 0;
    model_type *type = is_reference ? NULL : type_from_hdf5(id, survey->error);
    id_close(id);
    if (!type && !is_reference)
        return error_wrap(survey->error, "%s", survey->path);
    const char *obstacle =
        type ? obstacle_in(type, attribute ? IN_ATTRIBUTE : IN_DATASET, &has_enum) : "references";
    type_release(type);
    if (has_enum)
        name_list_add(survey->simplified, survey->path);
    return obstacle ? refuse(survey, attribute, obstacle) : 0;
}

static herr_t survey_attribute(hid_t owner, const char *name, const H5A_info_t *info, void *context)
{
    (void)info;
    plain_survey *survey = context;
    if (H5Iget_type(owner) == H5I_DATASET && attribute_is_bookkeeping(name))
        return H5_ITER_CONT;
    hid_t attribute = H5Aopen(owner, name, H5P_DEFAULT);
    survey->failed = (H5Iget_type(owner) == H5I_DATATYPE
                          ? refuse(survey, NULL, "a committed type with attributes")
                          : survey_type(survey, H5Aget_type(attribute), name)) < 0;
    id_close(attribute);
    return survey->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

static int survey_name(plain_survey *survey)
{
    const char *name = kv_last_name(survey->path);
    char *stored = name_escape(name, survey->error);
    if (!stored)
        return -1;
    bool is_escaped = *name && strcmp(stored, name) != 0;
    free(stored);
    return is_escaped ? refuse(survey, NULL, "a name that Zarr does not allow") : 0;
}

static int survey_object(void *context, hid_t object, const char *path, const H5O_info2_t *info,
                         error_report *error)
{
    plain_survey *survey = context;
    survey->path = path;
    if (H5Oget_comment(object, NULL, 0) > 0)
        name_list_add(survey->simplified, path);
    if ((info->type != H5O_TYPE_NAMED_DATATYPE && survey_name(survey) < 0) ||
        (info->type == H5O_TYPE_DATASET && survey_type(survey, H5Dget_type(object), NULL) < 0))
        return -1;
    if (H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, survey_attribute, survey) < 0)
        return survey->failed ? -1
                              : error_from_hdf5(error, "cannot list the attributes of %s", path);
    return 0;
}

static bool has_user_block(hid_t file)
{
    hsize_t size = 0;
    hid_t list = H5Fget_create_plist(file);
    H5Pget_userblock(list, &size);
    id_close(list);
    return size > 0;
}

int plain_check(const convert_job *job, error_report *error)
{
    plain_survey survey = {.simplified = &job->layout->notes.simplified, .error = error};
    if (!job->layout->is_plain)
        return 0;
    if (has_user_block(job->first.file) && job->options.container != KV_CONTAINER_ZIP)
        name_list_add(survey.simplified, "/");
    if (tree_visit(job, &job->first, survey_object, &survey, error) < 0)
        return error_wrap(error, "%s", job->first.name);
    if (survey.refused.count == 0)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED, "%s: --plain cannot write %s%s", job->first.name,
                     survey.refused.text, survey.refused.is_cut ? " and more" : "");
}

typedef struct string_widths {
    placed_dataset dataset;
    size_t *widths;
} string_widths;

static int read_records(void *context, const block_buffer *buffer, error_report *error)
{
    const string_widths *found = context;
    return source_read(&found->dataset, &buffer->block, buffer, error);
}

static int measure_records(void *context, const block_buffer *buffer, error_report *error)
{
    const string_widths *found = context;
    for (size_t i = block_elements(&buffer->block); i-- > 0;)
        record_measure(buffer->type, (const uint8_t *)buffer->elements + i * buffer->type->size,
                       found->widths);
    return convert_check_interrupt(error);
}

static int measure_dataset(hid_t dataset, block_buffer *buffer, string_widths *found,
                           error_report *error)
{
    block_walk walk = {
        .buffer = buffer, .read = read_records, .use = measure_records, .context = found};
    if (block_of_dataset(dataset, &walk.region, error) < 0)
        return -1;
    if (block_elements(&walk.region) == 0)
        return 0;
    dataset_block block = block_of_chunk(dataset, &walk.region);
    block_widen(&block, walk.region.shape, RECORDS_AT_ONCE);
    walk.shape = block.shape;
    found->dataset.id = dataset;
    return block_walk_run(&walk, error);
}

static int measure_source(const convert_job *job, const char *name, const char *path,
                          block_buffer *buffer, string_widths *found, error_report *error)
{
    hid_t file;
    if (source_file_open(name, job->source_access_list, &file, error) < 0)
        return -1;
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    int status = measure_dataset(dataset, buffer, found, error);
    id_close(dataset);
    source_file_close(file);
    return status < 0 ? error_wrap(error, "in %s", name) : 0;
}

static int measure(const convert_job *job, hid_t original, block_buffer *buffer,
                   string_widths *found, error_report *error)
{
    const source_dataset *dataset = source_find(&job->first, original);
    bool is_joined = dataset && dataset->join_axis != NO_AXIS;
    if (!is_joined && measure_dataset(original, buffer, found, error) < 0)
        return -1;
    for (size_t i = 0; is_joined && i < job->source_count; i++)
        if (measure_source(job, job->source_names[i], dataset->path, buffer, found, error) < 0)
            return -1;
    for (size_t i = record_count_strings(buffer->type); i-- > 0;)
        if (found->widths[i] > WIDEST_STRING)
            return error_set(error, ERROR_UNSUPPORTED,
                             "a record has a string of %zu bytes, and the limit with --plain is %d",
                             found->widths[i], WIDEST_STRING);
    return 0;
}

int plain_adjust_type(void *job, hid_t original, hid_t *type, error_report *error)
{
    block_buffer buffer = {0};
    string_widths found = {0};
    model_type *fixed = NULL;
    int status = -1;
    if (H5Tget_class(*type) != H5T_COMPOUND)
        return 0;
    if (block_buffer_init(&buffer, original, error) < 0)
        goto done;
    size_t count = record_count_strings(buffer.type);
    status = count == 0 ? 0 : -1;
    if (count > 0 && !(found.widths = calloc(count, sizeof *found.widths)))
        (void)error_no_memory(error);
    if (!found.widths || measure(job, original, &buffer, &found, error) < 0 ||
        !(fixed = record_fixed_form(buffer.type, found.widths, error)))
        goto done;
    id_close(*type);
    status = (*type = type_to_hdf5(fixed, error)) < 0 ? -1 : 0;
done:
    type_release(fixed);
    free(found.widths);
    block_buffer_free(&buffer);
    return status;
}
