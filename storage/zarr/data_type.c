/* Reads the spellings of a data type. */
#include "storage/zarr/data_type.h"
#include "codecs/number.h"
#include "common/map.h"

#include <stdlib.h>

static const char *const time_units[] = {"generic", "Y",  "M",  "W",  "D",  "h",  "m", "s",
                                         "ms",      "us", "μs", "ns", "ps", "fs", "as"};

void zarr_type_clear(zarr_type *type)
{
    for (size_t i = 0; i < type->field_count; i++) {
        free(type->fields[i].name);
        free(type->fields[i].shape);
        zarr_type_clear(&type->fields[i].type);
    }
    free(type->fields);
    *type = (zarr_type){.kind = ZARR_UNKNOWN};
}

bool zarr_type_has_order(const zarr_type *type)
{
    return type->size > 1 && type->kind != ZARR_RAW && type->kind != ZARR_FIXED_STRING;
}

number_type zarr_type_unit(const zarr_type *type)
{
    if (type->narrow)
        return (number_type){type->narrow->kind, type->narrow->size, type->big_endian};
    char kind = 'i';
    if (type->kind == ZARR_FLOAT || type->kind == ZARR_COMPLEX)
        kind = 'f';
    else if (type->kind == ZARR_BOOL || type->kind == ZARR_UINT)
        kind = 'u';
    size_t size =
        type->kind == ZARR_FIXED_UTF32 ? 4 : type->size / (1 + (type->kind == ZARR_COMPLEX));
    return (number_type){kind, (uint8_t)size, type->big_endian};
}

/* The first element's part of this type lies at `at`. */
static bool parts_are_valid(const zarr_type *type, byte_view elements, size_t at, size_t stride)
{
    for (size_t i = 0; type->kind == ZARR_STRUCT && i < type->field_count; i++)
        if (!parts_are_valid(&type->fields[i].type, elements, at + type->fields[i].offset, stride))
            return false;
    if (type->kind != ZARR_BOOL)
        return true;
    uint64_t bits = 0, word;
    for (; stride == 1 && at + sizeof word <= elements.size; at += sizeof word) {
        memcpy(&word, elements.data + at, sizeof word);
        bits |= word;
    }
    for (; at < elements.size; at += stride)
        bits |= elements.data[at];
    return (bits & ~UINT64_C(0x0101010101010101)) == 0;
}

bool zarr_bools_are_valid(const zarr_type *type, byte_view elements)
{
    return parts_are_valid(type, elements, 0, type->size);
}

size_t zarr_field_size(const zarr_field *field)
{
    size_t size = field->type.size;
    for (unsigned axis = 0; axis < field->rank; axis++)
        size *= field->shape[axis];
    return size;
}

static int refuse(const char *name, error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "data type %s is not supported", name);
}

static int refuse_field(error_report *error)
{
    return error_set(error, ERROR_CORRUPT,
                     "a struct data type has a missing, invalid or repeated field");
}

static int refuse_size(error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "an element is over the limit of %d GiB for a chunk",
                     (int)(MAX_CHUNK_SIZE >> 30));
}

/* Takes digits off the text. Gives 0 when there are none, or too many. */
static uint64_t take_count(const char **text)
{
    size_t digits = strspn(*text, "0123456789");
    uint64_t count = digits > 0 && digits < 18 ? strtoull(*text, NULL, 10) : 0;
    *text += digits;
    return count;
}

static bool set_time_unit(zarr_type *type, const char *unit, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        if (strlen(time_units[i]) == length && memcmp(unit, time_units[i], length) == 0) {
            const char *name = strcmp(time_units[i], "μs") == 0 ? "us" : time_units[i];
            memcpy(type->time_unit, name, strlen(name) + 1);
            return type->time_scale > 0 && type->time_scale <= INT32_MAX;
        }
    }
    return false;
}

/* "", "[ns]" or "[10s]". */
static bool parse_time_suffix(const char *text, zarr_type *type)
{
    type->time_scale = 1;
    if (!*text)
        return set_time_unit(type, "generic", strlen("generic"));
    if (*text++ != '[')
        return false;
    if (*text >= '0' && *text <= '9')
        type->time_scale = take_count(&text);
    size_t length = strcspn(text, "]");
    return strcmp(text + length, "]") == 0 && set_time_unit(type, text, length);
}

static bool parse_numpy_name(const char *text, zarr_type *type)
{
    static const char letters[] = ZARR_NUMPY_LETTERS;
    type->big_endian = text[0] == '>';
    text += text[0] && strchr("<>|=", text[0]);
    if (strcmp(text, "O") == 0)
        return true;
    const char *letter = text[0] ? strchr(letters, *text++) : NULL;
    if (!letter)
        return false;
    type->kind = (zarr_kind)(letter - letters);
    size_t size = type->size = take_count(&text) * (type->kind == ZARR_FIXED_UTF32 ? 4 : 1);
    switch (type->kind) {
    case ZARR_BOOL:
        return !*text && size == 1;
    case ZARR_INT:
    case ZARR_UINT:
    case ZARR_FLOAT:
        return !*text && (size == 2 || size == 4 || size == 8 || (size == 1 && *letter != 'f'));
    case ZARR_COMPLEX:
        return !*text && (size == 8 || size == 16);
    case ZARR_DATETIME:
    case ZARR_TIMEDELTA:
        return size == 8 && parse_time_suffix(text, type);
    default:
        return !*text && size > 0;
    }
}

/* HDF5 takes a float's highest exponent for an infinity or NaN, so it would misread the registered
 * floats that use it for numbers, whose names end in "fn", "fnu" or "fnuz". */
static bool parse_narrow_name(const char *name, zarr_type *type)
{
    static const char prefix[] = "complex_";
    static const zarr_narrow narrows[] = {
        {"bfloat16", 'f', 2, 16, 8},   {"float8_e3m4", 'f', 1, 8, 3}, {"float8_e4m3", 'f', 1, 8, 4},
        {"float8_e5m2", 'f', 1, 8, 5}, {"int2", 'i', 1, 2, 0},        {"int4", 'i', 1, 4, 0},
        {"uint2", 'u', 1, 2, 0},       {"uint4", 'u', 1, 4, 0},       {"float16", 'f', 2, 16, 5}};
    bool is_complex = strncmp(name, prefix, sizeof prefix - 1) == 0;
    name += is_complex ? sizeof prefix - 1 : 0;
    for (const zarr_narrow *narrow = narrows; narrow < narrows + COUNT_OF(narrows); narrow++) {
        /* A float16 alone is an ordinary float. */
        if (strcmp(name, narrow->name) == 0 &&
            (is_complex ? narrow->kind == 'f' : strcmp(name, "float16") != 0)) {
            type->kind = ZARR_NARROW;
            type->narrow = narrow;
            type->size = (size_t)narrow->size * (1 + is_complex);
            return true;
        }
    }
    return false;
}

static bool parse_configuration(const json *configuration, zarr_type *type)
{
    if (type->kind == ZARR_DATETIME || type->kind == ZARR_TIMEDELTA) {
        const char *unit = json_text(json_get(configuration, "unit"));
        return unit && json_to_uint64(json_get(configuration, "scale_factor"), &type->time_scale) &&
               set_time_unit(type, unit, strlen(unit));
    }
    if (type->kind < ZARR_RAW || type->kind > ZARR_FIXED_UTF32)
        return true;
    uint64_t size = 0;
    json_to_uint64(json_get(configuration, "length_bytes"), &size);
    type->size = size;
    return size > 0 && (type->kind != ZARR_FIXED_UTF32 || size % 4 == 0);
}

static bool parse_v3_name(const char *name, const json *configuration, zarr_type *type)
{
    static const struct {
        const char *name;
        zarr_kind kind;
        size_t size;
    } named[] = {
        {"bool", ZARR_BOOL, 1},
        {"complex64", ZARR_COMPLEX, 8},
        {"complex128", ZARR_COMPLEX, 16},
        {"complex_float32", ZARR_COMPLEX, 8},
        {"complex_float64", ZARR_COMPLEX, 16},
        {"string", ZARR_STRING, 0},
        {"bytes", ZARR_BYTES, 0},
        {"variable_length_bytes", ZARR_BYTES, 0},
        {"raw_bytes", ZARR_RAW, 0},
        {"null_terminated_bytes", ZARR_FIXED_STRING, 0},
        {"fixed_length_utf32", ZARR_FIXED_UTF32, 0},
        {"numpy.datetime64", ZARR_DATETIME, 8},
        {"numpy.timedelta64", ZARR_TIMEDELTA, 8},
    };
    number_type number;
    if (strlen(name) > 3 && number_type_parse(name, &number)) {
        type->kind = number.kind == 'i' ? ZARR_INT : number.kind == 'u' ? ZARR_UINT : ZARR_FLOAT;
        type->size = number.size;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        if (strcmp(name, named[i].name) == 0) {
            type->kind = named[i].kind;
            type->size = named[i].size;
            return parse_configuration(configuration, type);
        }
    }
    if (*name++ != 'r')
        return false;
    uint64_t bits = take_count(&name);
    type->kind = ZARR_RAW;
    type->size = bits / 8;
    return !*name && bits > 0 && bits % 8 == 0;
}

static int parse_sub_array(const json *shape, zarr_field *field, error_report *error)
{
    size_t rank = json_kind_of(shape) == JSON_ARRAY ? json_count(shape) : shape != NULL;
    if (rank == 0)
        return 0;
    if (rank > MAX_RANK)
        return refuse_field(error);
    field->shape = calloc(rank, sizeof *field->shape);
    if (!field->shape)
        return error_no_memory(error);
    uint64_t size = field->type.size;
    for (const json *item = json_count(shape) ? json_first(shape) : shape; field->rank < rank;
         item = json_next(item)) {
        uint64_t *length = &field->shape[field->rank++];
        if (!json_to_uint64(item, length) || *length == 0)
            return refuse_field(error);
        if (__builtin_mul_overflow(size, *length, &size) || size > MAX_CHUNK_SIZE)
            return refuse_size(error);
    }
    return 0;
}

/* {"name", "data_type"}, or [name, type] with an optional shape. */
static int parse_field(const json *entry, int format, bool big_endian, zarr_field *field,
                       error_report *error)
{
    bool is_list = json_kind_of(entry) == JSON_ARRAY;
    const json *name = is_list ? json_first(entry) : json_get(entry, "name");
    const json *type = is_list ? json_next(name) : json_get(entry, "data_type");
    if (json_kind_of(name) == JSON_ARRAY) /* NumPy's title and name */
        name = json_next(json_first(name));
    if (!json_text(name))
        return refuse_field(error);
    if (!(field->name = strdup(json_text(name))))
        return error_no_memory(error);
    if (zarr_type_parse(type, format, big_endian, &field->type, error) < 0)
        return -1;
    if (field->type.size == 0)
        return refuse("struct with a field of variable size", error);
    return parse_sub_array(is_list ? json_next(type) : NULL, field, error);
}

static int add_field(const json *entry, int format, zarr_type *type, hash_map *names,
                     error_report *error)
{
    zarr_field *field = &type->fields[type->field_count++];
    field->offset = type->size;
    if (parse_field(entry, format, type->big_endian, field, error) < 0)
        return -1;
    type->size += zarr_field_size(field);
    if (type->size > MAX_CHUNK_SIZE)
        return refuse_size(error);
    if (format == 2 && !*field->name && field->type.kind == ZARR_RAW) { /* padding */
        free(field->name);
        free(field->shape);
        *field = (zarr_field){0};
        type->field_count--;
        return 0;
    }
    if (!*field->name || map_get(names, field->name, strlen(field->name)))
        return refuse_field(error);
    return map_put(names, field->name, strlen(field->name), field, error);
}

static int parse_struct(const json *fields, int format, zarr_type *type, error_report *error)
{
    if (json_kind_of(fields) != JSON_ARRAY || json_count(fields) == 0)
        return refuse_field(error);
    type->kind = ZARR_STRUCT;
    type->fields = calloc(json_count(fields), sizeof *type->fields);
    if (!type->fields)
        return error_no_memory(error);
    int status = -1;
    hash_map names = {0};
    JSON_EACH (entry, fields)
        if (add_field(entry, format, type, &names, error) < 0)
            goto done;
    status = type->field_count > 0 ? 0 : refuse_field(error);
done:
    map_free(&names);
    return status;
}

static const char *keys_of(zarr_kind kind)
{
    if (kind == ZARR_DATETIME || kind == ZARR_TIMEDELTA)
        return "unit scale_factor";
    return kind >= ZARR_RAW && kind <= ZARR_FIXED_UTF32 ? "length_bytes" : "";
}

int zarr_type_parse(const json *spelling, int format, bool big_endian, zarr_type *type,
                    error_report *error)
{
    *type = (zarr_type){.kind = ZARR_UNKNOWN, .big_endian = format == 3 && big_endian};
    const char *name = extension_name(spelling);
    const json *configuration = extension_configuration(spelling);
    if (format == 2 && json_kind_of(spelling) == JSON_ARRAY)
        return parse_struct(spelling, format, type, error);
    if (format == 3 && (strcmp(name, "struct") == 0 || strcmp(name, "structured") == 0))
        return extension_check(spelling, "fields", "data type", error) < 0
                   ? -1
                   : parse_struct(json_get(configuration, "fields"), format, type, error);
    if (!*name)
        return error_set(error, ERROR_CORRUPT, "the data type is missing or has no name");
    /* TensorStore uses the registered names in version 2 as well. */
    if (!parse_narrow_name(name, type) &&
        !(format == 2 ? parse_numpy_name(name, type) : parse_v3_name(name, configuration, type)))
        return refuse(name, error);
    if (extension_check(spelling, keys_of(type->kind), "data type", error) < 0)
        return -1;
    type->big_endian &= zarr_type_has_order(type);
    return type->size > MAX_CHUNK_SIZE ? refuse_size(error) : 0;
}
