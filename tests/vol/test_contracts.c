/* Callbacks and properties that a connector could overlook and still seem to work. */
#include "scenario.h"

#define DEFAULT H5P_DEFAULT

static herr_t on_flush(hid_t id, void *result)
{
    note_name(id);
    return *(herr_t *)result;
}

AS_NATIVE(flushing_an_object_calls_the_programs_function)
{
    herr_t result = 0;
    hid_t access = held(H5Pcopy(at->access == DEFAULT ? H5P_FILE_ACCESS_DEFAULT : at->access));
    must(H5Pset_object_flush_cb(access, on_flush, &result));
    hid_t file = held(H5Fcreate(at->other_name, H5F_ACC_TRUNC, DEFAULT, access));
    hid_t type = held(H5Tcopy(H5T_NATIVE_INT));
    make_dataset(file, "g/d", 1);
    must(H5Tcommit2(file, "t", type, DEFAULT, DEFAULT, DEFAULT));
    hid_t group = held(H5Gopen2(file, "g", DEFAULT)), data = held(H5Dopen2(file, "g/d", DEFAULT));
    must(H5Dflush(data));
    must(H5Gflush(group));
    must(H5Tflush(type));
    must(H5Oflush(data));
    must(H5Fflush(file, H5F_SCOPE_GLOBAL));
    result = -1;
    note_result(H5Dflush(data));
}

/* Whatever the types, each converted element is bytes of the first source byte plus one. */
static herr_t convert(hid_t from, hid_t to, H5T_cdata_t *data, size_t count, size_t stride,
                      size_t background_stride, void *buffer, void *background, hid_t list)
{
    size_t in = stride ? stride : H5Tget_size(from), out = stride ? stride : H5Tget_size(to);
    for (size_t done = 0; data->command == H5T_CONV_CONV && done < count; done++) {
        size_t i = out > in ? count - 1 - done : done;
        uint8_t *bytes = buffer;
        memset(bytes + i * out, bytes[i * in] + 1, H5Tget_size(to));
    }
    return 0;
}

static hid_t record_of(const char *first, hid_t type, size_t size)
{
    hid_t record = held(H5Tcreate(H5T_COMPOUND, size));
    must(H5Tinsert(record, first, 0, type));
    must(H5Tinsert(record, "last", size - 4, H5T_NATIVE_INT));
    return record;
}

static void note_transfers(hid_t file, hid_t stored, hid_t memory)
{
    uint8_t given[64], found[64] = {0};
    for (size_t i = 0; i < sizeof given; i++)
        given[i] = (uint8_t)(i + 1);
    hid_t space = held_space(1, SHAPE(2), NULL);
    hid_t data = held(H5Dcreate_anon(file, stored, space, DEFAULT, DEFAULT));
    hid_t attribute = held(H5Acreate2(data, "a", stored, space, DEFAULT, DEFAULT));
    must(H5Dwrite(data, memory, H5S_ALL, H5S_ALL, DEFAULT, given));
    must(H5Dread(data, memory, H5S_ALL, H5S_ALL, DEFAULT, found));
    assert_int_equal(found[0], 3);
    note_bytes(found, sizeof found);
    must(H5Awrite(attribute, memory, given) | H5Aread(attribute, memory, found));
    note_bytes(found, sizeof found);
}

AS_NATIVE(a_conversion_of_like_records_is_used_while_it_is_registered)
{
    const int given[] = {1, 2};
    int found[2];
    hid_t stored = record_of("x", H5T_NATIVE_SHORT, 12), memory = record_of("x", H5T_NATIVE_INT, 8);
    hid_t data =
        held(H5Dcreate_anon(at->file, stored, held_space(1, SHAPE(1), NULL), DEFAULT, DEFAULT));
    must(H5Dwrite(data, memory, H5S_ALL, H5S_ALL, DEFAULT, given));
    const H5T_pers_t kinds[] = {H5T_PERS_SOFT, H5T_PERS_HARD};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        must(H5Tregister(kinds[i], "mine", stored, memory, convert));
        must(H5Dread(data, memory, H5S_ALL, H5S_ALL, DEFAULT, found));
        assert_int_equal(found[0], 0x02020202);
        must(H5Tunregister(kinds[i], "mine", H5I_INVALID_HID, H5I_INVALID_HID, convert));
        must(H5Dread(data, memory, H5S_ALL, H5S_ALL, DEFAULT, found));
        assert_memory_equal(found, given, sizeof given);
    }
}

/* HDF5 cannot get its own conversions back, so this runs last. */
AS_NATIVE(registered_conversions_are_used)
{
    const hid_t pairs[][2] = {
        {H5T_IEEE_F32LE, H5T_IEEE_F64LE},
        {H5T_STD_I32BE, H5T_STD_I32LE},
        {H5T_STD_B16BE, H5T_STD_B16LE},
        {record_of("x", H5T_NATIVE_SHORT, 12), record_of("y", H5T_NATIVE_INT, 8)},
        {record_of("x", H5T_NATIVE_SHORT, 12), H5T_NATIVE_DOUBLE},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        must(H5Tregister(H5T_PERS_HARD, "there", pairs[i][0], pairs[i][1], convert));
        must(H5Tregister(H5T_PERS_HARD, "back", pairs[i][1], pairs[i][0], convert));
        note_transfers(at->file, pairs[i][0], pairs[i][1]);
    }
    note_transfers(at->file, record_of("x", H5T_IEEE_F32LE, 8), record_of("x", H5T_IEEE_F64LE, 12));
}

enum {
    OWN_FILTER = 400,
    VALUE_COUNT = 700
};

static size_t note_values(unsigned flags, size_t count, const unsigned values[], size_t size,
                          size_t *room, void **buffer)
{
    assert_int_equal(count, VALUE_COUNT);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(values[i], 100000 * i);
    return size;
}

AS_NATIVE(a_filter_keeps_all_of_a_long_list_of_values)
{
    unsigned values[VALUE_COUNT];
    size_t count = 0;
    for (unsigned i = 0; i < VALUE_COUNT; i++)
        values[i] = 100000 * i;
    must(H5Zregister(
        &(H5Z_class2_t){H5Z_CLASS_T_VERS, OWN_FILTER, 1, 1, "own", .filter = note_values}));
    hid_t list = held_chunked_list(1, SHAPE(4));
    must(H5Pset_shuffle(list) | H5Pset_filter(list, OWN_FILTER, 0, VALUE_COUNT, values));
    held(try_dataset(at->file, "d", H5T_NATIVE_INT, held_space(1, SHAPE(4), NULL), list));
    release_held();
    reopen(at, H5F_ACC_RDWR);
    hid_t data = held(H5Dopen2(at->file, "d", DEFAULT));
    must(H5Pget_filter2(held(H5Dget_create_plist(data)), 1, NULL, &count, NULL, 0, NULL, NULL));
    assert_int_equal(count, VALUE_COUNT);
    must(H5Dwrite_chunk(data, DEFAULT, 0, SHAPE(0), 16, (uint8_t[16]){1, 2, 3, 4}));
    assert_ints(data, (int[]){1, 2, 3, 4}, 4);
}

AS_NATIVE(variable_length_data_is_filled_on_allocation)
{
    hid_t text = held(H5Tcopy(H5T_C_S1)), given = held(H5Pcreate(H5P_DATASET_CREATE));
    must(H5Tset_size(text, H5T_VARIABLE));
    must(H5Pset_fill_value(given, text, (const char *[]){"none"}));
    const hid_t types[] = {text, held(H5Tvlen_create(H5T_NATIVE_INT)), record_of("x", text, 12),
                           H5T_STD_REF_OBJ, text};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        H5D_fill_time_t when;
        hid_t data = held(H5Dcreate_anon(at->file, types[i], held_space(1, SHAPE(2), NULL),
                                         i + 1 == COUNT_OF(types) ? given : DEFAULT, DEFAULT));
        must(H5Pget_fill_time(held(H5Dget_create_plist(data)), &when));
        note("type %zu: %d", i, when);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(flushing_an_object_calls_the_programs_function),
        scratch_test(a_filter_keeps_all_of_a_long_list_of_values),
        scratch_test(variable_length_data_is_filled_on_allocation),
        scratch_test(a_conversion_of_like_records_is_used_while_it_is_registered),
        scratch_test(registered_conversions_are_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
