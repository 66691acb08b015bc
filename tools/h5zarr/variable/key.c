#include "variable/key.h"

#include "job/axes.h"
#include "source/source.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>
#include <sys/param.h>

int key_open(hid_t file, const char *path, bool is_labels, hsize_t width, key_reader *reader,
             error_report *error)
{
    *reader = (key_reader){
        .id = H5Dopen2(file, path, H5P_DEFAULT), .is_labels = is_labels, .width = width};
    if (reader->id < 0)
        return error_from_hdf5(error, "cannot open %s", path);
    if (cf_encoding_read(reader->id, NULL, &reader->encoding, error) < 0 ||
        block_of_dataset(reader->id, &reader->whole, error) < 0 ||
        block_buffer_init(&reader->window, reader->id, error) < 0)
        return -1;
    bool has_characters = reader->whole.rank == 2 && reader->encoding.text.size == 1;
    if (has_characters)
        reader->encoding.text.size = reader->whole.shape[1];
    if (reader->whole.rank == 0)
        reader->whole.shape[0] = 1;
    if (reader->encoding.kind == CF_OTHER ||
        (has_characters ? reader->whole.shape[1] == 0 : reader->whole.rank > 1))
        return error_set(error, ERROR_INVALID, "%s is no coordinate", path);
    return 0;
}

void key_close(key_reader *reader)
{
    block_buffer_free(&reader->window);
    id_close(reader->id);
}

/* The digits of "2021-03-01_06:00:00" or the like, as a number of 19 places. */
static long double date_number(byte_view text)
{
    enum {
        PLACES = 19
    };
    uint64_t number = 0;
    size_t places = 0;
    for (size_t i = 0; i < text.size && places < PLACES; i++) {
        bool is_digit = isdigit(text.data[i]);
        if (i < 7 && (i == 4 ? text.data[i] != '-' : !is_digit))
            return NAN;
        number = is_digit ? number * 10 + (text.data[i] - '0') : number;
        places += is_digit;
    }
    while (places++ < PLACES)
        number *= 10;
    return text.size < 7 ? NAN : (long double)number;
}

int key_read(key_reader *reader, hsize_t step, long double *value, error_report *error)
{
    block_buffer *window = &reader->window;
    *value = NAN;
    if (step >= reader->whole.shape[0])
        return 0;
    if (step - window->block.start[0] >= window->block.shape[0]) {
        dataset_block block = reader->whole;
        block.start[0] = step - step % reader->width;
        block.shape[0] = MIN(reader->width, block.shape[0] - block.start[0]);
        if (block_buffer_reset(window, &block, error) < 0 ||
            source_read(&(placed_dataset){.id = reader->id}, &block, window, error) < 0)
            return -1;
    }
    const uint8_t *element = (uint8_t *)window->elements +
                             (step - window->block.start[0]) * cf_element_size(&reader->encoding);
    if (reader->encoding.kind == CF_NUMBER) {
        *value = cf_number_of(&reader->encoding, element);
        return 0;
    }
    byte_view text = cf_text_of(&reader->encoding, element);
    *value = reader->is_labels ? (long double)hash_bytes(text.data, text.size) : date_number(text);
    return 0;
}

int key_find_direction(key_reader *reader, hsize_t length, int *direction, error_report *error)
{
    long double value, previous = 0;
    *direction = 0;
    for (unsigned long long step = 0; step < length; step++, previous = value) {
        if (key_read(reader, step, &value, error) < 0)
            return -1;
        if (!isfinite(value))
            return error_set(error, ERROR_CORRUPT, "it has no value at [%llu]", step);
        if (step == 1)
            *direction = value > previous ? 1 : -1;
        if (step > 0 && (value - previous) * *direction <= 0)
            return error_set(error, ERROR_CORRUPT, "it %s at [%llu]",
                             value == previous ? "repeats" : "is out of order", step);
    }
    return 0;
}

int key_find_earliest(key_reader *reader, hsize_t length, key_span *span, error_report *error)
{
    span->first = NAN;
    for (hsize_t step = 0; step < length; step++) {
        long double value;
        if (key_read(reader, step, &value, error) < 0)
            return -1;
        if (isnan(span->first) || value < span->first) {
            span->first = value;
            span->first_step = step;
        }
    }
    return 0;
}

int key_read_last(key_reader *reader, hsize_t length, long double *value, error_report *error)
{
    for (*value = NAN; length > 0 && isnan(*value);)
        if (key_read(reader, --length, value, error) < 0)
            return -1;
    return 0;
}

int key_find(key_reader *reader, hsize_t length, int direction, long double value, hsize_t *step,
             error_report *error)
{
    long double found;
    hsize_t hint = *step < length ? *step : 0, low = 0, high = length;
    for (hsize_t i = 0; i < (direction ? MIN(length, 1) : length); i++) {
        if (key_read(reader, *step = (hint + i) % length, &found, error) < 0)
            return -1;
        if (found == value)
            return 0;
    }
    for (*step = length; direction && low < high;) {
        hsize_t middle = low + (high - low) / 2;
        if (key_read(reader, middle, &found, error) < 0)
            return -1;
        if (found == value)
            *step = middle;
        if ((found - value) * direction < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static bool has_value_per_step(const join_variable *variable)
{
    const dataset_block *whole = &variable->dataset->whole;
    return variable->dataset->join_axis == 0 && !variable->own.is_placeholder &&
           variable->own.kind != CF_OTHER &&
           (whole->rank == 1 ||
            (whole->rank == 2 && variable->own.text.size == 1 && whole->shape[1] > 0));
}

static bool is_coordinate(const convert_source *reference, const source_dataset *dataset,
                          const char *dimension)
{
    axis_name names[MAX_RANK];
    const char *name = strrchr(dataset->path, '/') + 1;
    hid_t id = H5Dopen2(reference->file, dataset->path, H5P_DEFAULT);
    bool is = source_axis_names(reference, id, names) > 0 &&
              (strcmp(names->text, name) == 0 || strcmp(dimension, name) == 0);
    id_close(id);
    return is;
}

static int holds_labels(hid_t file, const join_variable *variable, bool *is_labels,
                        error_report *error)
{
    key_reader reader;
    long double value = 0;
    *is_labels = false;
    if (variable->own.kind != CF_TEXT)
        return 0;
    int status = key_open(file, variable->dataset->path, false, 1, &reader, error);
    if (status == 0)
        status = key_read(&reader, 0, &value, error);
    key_close(&reader);
    *is_labels = isnan(value);
    return status;
}

int key_choose(const convert_source *reference, const char *dimension, join_key *key,
               error_report *error)
{
    /* After the coordinate. Other times, such as a forecast's start, need not tell steps apart. */
    static const char *const NAMES[] = {NULL, "Times", "time", "valid_time", "XTIME"};
    *key = (join_key){0};
    for (size_t choice = 0; choice < COUNT_OF(NAMES); choice++)
        for (size_t i = 0; i < reference->count; i++) {
            const source_dataset *dataset = &reference->datasets[i];
            const join_variable *variable = dataset->variable;
            bool is_labels;
            if (!has_value_per_step(variable) ||
                !(choice ? strcasecmp(strrchr(dataset->path, '/') + 1, NAMES[choice]) == 0
                         : is_coordinate(reference, dataset, dimension)))
                continue;
            if (holds_labels(reference->file, variable, &is_labels, error) < 0)
                return -1;
            bool is_time =
                variable->own.kind == CF_TEXT ? !is_labels : time_is_date(&variable->own.time);
            if (choice == 0 || is_time) {
                *key = (join_key){variable, choice == 0, is_labels};
                return 0;
            }
        }
    return 0;
}
