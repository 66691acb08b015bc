#include "storage/model/format/hints.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *const LAYOUTS[] = {"contiguous", "compact",  "chunked",
                                      "virtual",    "external", NULL};
static const char *const FILL_STATES[] = {"default", "given", "undefined", NULL};
static const char *const ORDERS[] = {"none", "tracked", "indexed only", "indexed", NULL};

void properties_clear(model_properties *properties)
{
    for (size_t i = 0; i < properties->filter_count; i++)
        free(properties->filters[i].values);
    free(properties->filters);
    free(properties->settings);
    json_free(properties->sources);
    buffer_free(&properties->fill);
    *properties = (model_properties){0};
}

model_properties properties_of_foreign_node(void)
{
    return (model_properties){.link_order = ORDER_TRACKED | ORDER_INDEXED,
                              .attribute_order = ORDER_TRACKED | ORDER_INDEXED};
}

/* The first choice is the default, and is left out. */
static int set_choice(json *object, const char *key, const char *const *choices, unsigned choice,
                      error_report *error)
{
    return choice ? json_set(object, key, json_new_text(choices[choice]), error) : 0;
}

static unsigned get_choice(const json *object, const char *key, const char *const *choices)
{
    for (unsigned choice = 0; choices[choice]; choice++)
        if (json_is_text(json_get(object, key), choices[choice]))
            return choice;
    return 0;
}

static int append_filter(json *list, const model_filter *filter, error_report *error)
{
    json *entry = json_new_object();
    if (json_append(list, entry, error) < 0 ||
        json_set(entry, "id", json_new_uint64(filter->id), error) < 0 ||
        json_set(entry, "flags", json_new_uint64(filter->flags), error) < 0 ||
        json_set(entry, "values", json_new_array(), error) < 0)
        return -1;
    for (size_t i = 0; i < filter->value_count; i++)
        if (json_append(json_get(entry, "values"), json_new_uint64(filter->values[i]), error) < 0)
            return -1;
    return 0;
}

int properties_to_json(const model_properties *properties, unsigned rank, json *object,
                       error_report *error)
{
    if (set_choice(object, "link_order", ORDERS, properties->link_order & 3, error) < 0 ||
        set_choice(object, "attribute_order", ORDERS, properties->attribute_order & 3, error) < 0 ||
        set_choice(object, "layout", LAYOUTS, properties->layout, error) < 0 ||
        set_choice(object, "fill", FILL_STATES, properties->fill_state, error) < 0 ||
        (properties->track_times &&
         json_set(object, "track_times", json_new_boolean(true), error) < 0) ||
        (properties->layout == LAYOUT_CHUNKED &&
         json_set(object, "chunk", json_new_uint64_array(properties->chunk, rank), error) < 0) ||
        (properties->sources &&
         json_set(object, "sources", json_copy(properties->sources), error) < 0) ||
        (properties->filter_count && json_set(object, "filters", json_new_array(), error) < 0) ||
        (properties->setting_count && json_set(object, "settings", json_new_object(), error) < 0))
        return -1;
    for (size_t i = 0; i < properties->filter_count; i++)
        if (append_filter(json_get(object, "filters"), &properties->filters[i], error) < 0)
            return -1;
    for (size_t i = 0; i < properties->setting_count; i++)
        if (json_set(json_get(object, "settings"), properties->settings[i].name,
                     json_new_uint64(properties->settings[i].value), error) < 0)
            return -1;
    return 0;
}

static int misfit(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "its creation properties do not fit");
}

static bool read_unsigned(const json *value, unsigned *number)
{
    uint64_t wide = 0;
    if (!json_to_uint64(value, &wide) || wide > UINT_MAX)
        return false;
    *number = (unsigned)wide;
    return true;
}

static int read_filter(const json *entry, model_filter *filter, error_report *error)
{
    const json *values = json_get(entry, "values");
    if (!read_unsigned(json_get(entry, "id"), &filter->id) ||
        !read_unsigned(json_get(entry, "flags"), &filter->flags))
        return misfit(error);
    if (!(filter->values = calloc(json_count(values) + 1, sizeof *filter->values)))
        return error_no_memory(error);
    JSON_EACH (value, values) {
        if (!read_unsigned(value, &filter->values[filter->value_count++]))
            return misfit(error);
    }
    return 0;
}

static int read_filters(const json *list, model_properties *properties, error_report *error)
{
    if (json_count(list) == 0)
        return 0;
    if (!(properties->filters = calloc(json_count(list), sizeof *properties->filters)))
        return error_no_memory(error);
    JSON_EACH (entry, list) {
        if (read_filter(entry, &properties->filters[properties->filter_count++], error) < 0)
            return -1;
    }
    return 0;
}

static int read_settings(const json *object, model_properties *properties, error_report *error)
{
    if (json_kind_of(object) != JSON_OBJECT || json_count(object) == 0)
        return 0;
    if (!(properties->settings = calloc(json_count(object), sizeof *properties->settings)))
        return error_no_memory(error);
    JSON_EACH (member, object) {
        model_setting *setting = &properties->settings[properties->setting_count++];
        size_t length = strlen(json_key(member));
        if (length >= sizeof setting->name || !json_to_uint64(member, &setting->value))
            return misfit(error);
        memcpy(setting->name, json_key(member), length + 1);
    }
    return 0;
}

static int read_chunk(const json *list, unsigned rank, uint64_t *chunk, error_report *error)
{
    if (rank == 0 || !hints_read_lengths(list, rank, chunk))
        return misfit(error);
    for (unsigned axis = 0; axis < rank; axis++)
        if (chunk[axis] == 0 || chunk[axis] == MODEL_UNLIMITED)
            return misfit(error);
    return 0;
}

static int read_sources(const json *list, model_properties *properties, error_report *error)
{
    if (properties->layout != LAYOUT_VIRTUAL && properties->layout != LAYOUT_EXTERNAL)
        return 0;
    if (json_kind_of(list) != JSON_ARRAY)
        return misfit(error);
    return (properties->sources = json_copy(list)) ? 0 : error_no_memory(error);
}

int properties_from_json(const json *object, unsigned rank, model_properties *properties,
                         error_report *error)
{
    if (json_kind_of(object) != JSON_OBJECT)
        return misfit(error);
    properties->link_order = get_choice(object, "link_order", ORDERS);
    properties->attribute_order = get_choice(object, "attribute_order", ORDERS);
    properties->layout = (model_layout)get_choice(object, "layout", LAYOUTS);
    properties->fill_state = (model_fill_state)get_choice(object, "fill", FILL_STATES);
    properties->track_times = json_is_true(json_get(object, "track_times"));
    if ((properties->layout == LAYOUT_CHUNKED &&
         read_chunk(json_get(object, "chunk"), rank, properties->chunk, error) < 0) ||
        read_sources(json_get(object, "sources"), properties, error) < 0 ||
        read_filters(json_get(object, "filters"), properties, error) < 0 ||
        read_settings(json_get(object, "settings"), properties, error) < 0) {
        properties_clear(properties);
        return -1;
    }
    return 0;
}
