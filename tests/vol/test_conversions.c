#include "scenario.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static hid_t vector_of(hid_t file, hid_t type, hsize_t length)
{
    hid_t space = must_id(H5Screate_simple(1, &length, NULL));
    hid_t dataset = must_id(H5Dcreate_anon(file, type, space, H5P_DEFAULT, H5P_DEFAULT));
    must(H5Sclose(space));
    return dataset;
}

static void put(hid_t dataset, hid_t type, const void *elements)
{
    must(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements));
}

static herr_t get(hid_t dataset, hid_t type, hid_t transfer, void *elements)
{
    return H5Dread(dataset, type, H5S_ALL, H5S_ALL, transfer, elements);
}

static hid_t string_type(void)
{
    hid_t type = must_id(H5Tcopy(H5T_C_S1));
    must(H5Tset_size(type, H5T_VARIABLE));
    return type;
}

static hid_t record_with(size_t size, const char *name, size_t offset, hid_t member)
{
    hid_t type = must_id(H5Tcreate(H5T_COMPOUND, size));
    must(H5Tinsert(type, name, offset, member));
    return type;
}

typedef struct record {
    int16_t id;
    double value;
} record;

static hid_t record_type(void)
{
    hid_t type = record_with(sizeof(record), "id", 0, H5T_NATIVE_INT16);
    must(H5Tinsert(type, "value", offsetof(record, value), H5T_NATIVE_DOUBLE));
    return type;
}

AS_NATIVE(members_that_one_side_lacks_are_left_alone)
{
    hid_t whole = record_type(), dataset = vector_of(at->file, whole, 2);
    hid_t value = record_with(sizeof(int), "value", 0, H5T_NATIVE_INT);
    hid_t stranger = record_with(sizeof(record), "other", 0, H5T_NATIVE_INT16);
    record records[2] = {{1, 1.5}, {2, 2.5}}, untouched[2] = {{8, 8}, {9, 9}};
    put(dataset, whole, records);
    put(dataset, value, (int[]){30, 40});
    put(dataset, stranger, untouched);
    must(get(dataset, whole, H5P_DEFAULT, records));
    assert_true(records[0].id == 1 && records[0].value == 30);
    assert_true(records[1].id == 2 && records[1].value == 40);

    must(get(dataset, stranger, H5P_DEFAULT, untouched));
    assert_true(untouched[0].id == 8 && untouched[1].value == 9);
    must(H5Tinsert(stranger, "value", offsetof(record, value), H5T_NATIVE_INT64));
    must(get(dataset, stranger, H5P_DEFAULT, untouched));
    assert_int_equal(untouched[1].id, 9);
    assert_memory_equal(&untouched[1].value, &(int64_t){40}, 8);
    must(H5Dclose(dataset) | H5Tclose(whole) | H5Tclose(value) | H5Tclose(stranger));
}

static void an_opaque_type_takes_the_stored_bytes(void **state)
{
    hid_t file = create_store(store_name("a.zarr"), NULL), type = record_type();
    hid_t dataset = vector_of(file, type, 1), packed = H5Tcreate(H5T_OPAQUE, 10);
    hid_t padded = H5Tcreate(H5T_OPAQUE, sizeof(record));
    record element;
    char bytes[sizeof element];
    put(dataset, packed, "\5\0\0\0\0\0\0\0\xf0\x3f");
    must(get(dataset, type, H5P_DEFAULT, &element));
    assert_true(element.id == 5 && element.value == 1);
    put(dataset, type, &(record){258, 2});
    must(get(dataset, packed, H5P_DEFAULT, bytes));
    assert_memory_equal(bytes, "\2\1\0\0\0\0\0\0\0\x40", 10);
    must_fail(get(dataset, padded, H5P_DEFAULT, bytes), "no conversion path");
    must(H5Dclose(dataset) | H5Tclose(type) | H5Tclose(packed) | H5Tclose(padded) | H5Fclose(file));
}

static hid_t tagged(const char *tag)
{
    hid_t type = must_id(H5Tcreate(H5T_OPAQUE, 8));
    must(H5Tset_tag(type, tag));
    return type;
}

AS_NATIVE(an_opaque_type_with_a_tag_matches_no_other)
{
    hid_t seconds = tagged("s"), milliseconds = tagged("ms");
    hid_t times = vector_of(at->file, seconds, 1), numbers = vector_of(at->file, H5T_STD_I64LE, 1);
    int64_t value = 5;
    put(times, seconds, &value);
    must_fail(get(times, milliseconds, H5P_DEFAULT, &value), "");
    must_fail(get(numbers, milliseconds, H5P_DEFAULT, &value), "");
    must_fail(H5Dwrite(times, milliseconds, H5S_ALL, H5S_ALL, H5P_DEFAULT, &(int64_t){7}), "");
    must(get(times, seconds, H5P_DEFAULT, &value));
    assert_int_equal(value, 5);
    must(H5Dclose(times) | H5Dclose(numbers) | H5Tclose(seconds) | H5Tclose(milliseconds));
}

AS_NATIVE(doubles_beyond_a_float_become_infinite)
{
    hid_t dataset = vector_of(at->file, H5T_NATIVE_DOUBLE, 4);
    float narrow[4];
    put(dataset, H5T_NATIVE_DOUBLE, (double[]){FLT_MAX + 0x1p80, -1e300, 0.1, NAN});
    must(get(dataset, H5T_NATIVE_FLOAT, H5P_DEFAULT, narrow));
    assert_true(narrow[0] == INFINITY && narrow[1] == -INFINITY);
    assert_true(narrow[2] == 0.1F && isnan(narrow[3]));
    must(H5Dclose(dataset));
}

static H5T_conv_ret_t replace_overflow(H5T_conv_except_t kind, hid_t from, hid_t to, void *source,
                                       void *destination, void *answer)
{
    (void)from, (void)to, (void)source;
    if (kind != H5T_CONV_EXCEPT_RANGE_HI)
        return H5T_CONV_UNHANDLED;
    *(float *)destination = -1;
    return *(H5T_conv_ret_t *)answer;
}

AS_NATIVE(a_conversion_callback_replaces_values_or_stops_the_read)
{
    hid_t dataset = vector_of(at->file, H5T_NATIVE_DOUBLE, 2),
          transfer = H5Pcreate(H5P_DATASET_XFER);
    H5T_conv_ret_t answer = H5T_CONV_HANDLED;
    float narrow[2];
    put(dataset, H5T_NATIVE_DOUBLE, (double[]){2, 1e300});
    must(H5Pset_type_conv_cb(transfer, replace_overflow, &answer));
    must(get(dataset, H5T_NATIVE_FLOAT, transfer, narrow));
    assert_true(narrow[0] == 2 && narrow[1] == -1);
    answer = H5T_CONV_ABORT;
    must_fail(get(dataset, H5T_NATIVE_FLOAT, transfer, narrow), "conversion");
    must(H5Dclose(dataset) | H5Pclose(transfer));
}

AS_NATIVE(transforms_work_in_the_memory_type)
{
    hid_t dataset = vector_of(at->file, H5T_STD_I16BE, 3), transfer = H5Pcreate(H5P_DATASET_XFER);
    double given[] = {1, 3, -5}, read[3];
    must(H5Pset_data_transform(transfer, "x*x/2 + 10"));
    must(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, transfer, given));
    must(get(dataset, H5T_NATIVE_DOUBLE, H5P_DEFAULT, read));
    assert_memory_equal(read, ((double[]){10, 14, 22}), sizeof read);
    must(get(dataset, H5T_NATIVE_DOUBLE, transfer, read));
    assert_memory_equal(read, ((double[]){60, 108, 252}), sizeof read);
    must(H5Dclose(dataset) | H5Pclose(transfer));
}

static void *allocate_counted(size_t size, void *total)
{
    *(size_t *)total += size;
    return malloc(size);
}

AS_NATIVE(variable_data_comes_from_the_allocator_in_the_size_announced)
{
    hid_t text = string_type(), type = H5Tvlen_create(text), dataset = vector_of(at->file, type, 2);
    hid_t space = H5Dget_space(dataset), transfer = H5Pcreate(H5P_DATASET_XFER);
    const char *words[] = {"abc", NULL, ""};
    hvl_t sequences[] = {{3, words}, {0, NULL}};
    size_t allocated = 0;
    hsize_t announced;
    put(dataset, type, sequences);
    must(H5Dvlen_get_buf_size(dataset, type, space, &announced));
    must(H5Pset_vlen_mem_manager(transfer, allocate_counted, &allocated, NULL, NULL));
    must(get(dataset, type, transfer, sequences));
    assert_int_equal(allocated, sizeof words + 5);
    assert_int_equal(announced, allocated);
    must(H5Treclaim(type, space, H5P_DEFAULT, sequences));
    must(H5Dclose(dataset) | H5Pclose(transfer) | H5Sclose(space) | H5Tclose(type) |
         H5Tclose(text));
}

AS_NATIVE(a_string_member_that_was_never_written_is_null)
{
    hid_t text = string_type(), whole = record_with(16, "name", 0, text);
    hid_t part = record_with(8, "count", 0, H5T_NATIVE_INT64);
    struct {
        char *name;
        int64_t count;
    } element = {"junk", 0};
    must(H5Tinsert(whole, "count", 8, H5T_NATIVE_INT64));
    hid_t dataset = vector_of(at->file, whole, 1);
    put(dataset, part, &(int64_t){3});
    must(get(dataset, whole, H5P_DEFAULT, &element));
    assert_true(element.name == NULL && element.count == 3);
    must(H5Dclose(dataset) | H5Tclose(text) | H5Tclose(whole) | H5Tclose(part));
}

AS_NATIVE(unrelated_types_do_not_convert)
{
    hid_t text = string_type(), numbers = vector_of(at->file, H5T_NATIVE_INT, 1);
    hid_t strings = vector_of(at->file, text, 1);
    int64_t element = 0;
    must_fail(get(numbers, text, H5P_DEFAULT, &element), "conversion path");
    must_fail(get(strings, H5T_NATIVE_INT64, H5P_DEFAULT, &element), "conversion path");
    must(H5Dclose(numbers) | H5Dclose(strings) | H5Tclose(text));
}

static void rare_types_survive_reopening(void **state)
{
    const char *store = store_name("a.zarr");
    hid_t small = H5Tcopy(H5T_IEEE_F32BE), file = create_store(store, NULL);
    must(H5Tset_fields(small, 26, 20, 6, 7, 13) | H5Tset_offset(small, 7));
    must(H5Tset_precision(small, 20) | H5Tset_size(small, 4) | H5Tset_ebias(small, 31));
    const hid_t types[] = {
        small,
        H5T_VAX_F64,
        H5T_UNIX_D64BE,
        H5T_FORTRAN_S1,
#if H5_VERS_MAJOR >= 2
        H5T_COMPLEX_IEEE_F32BE,
        H5T_COMPLEX_IEEE_F16LE,
        H5T_FLOAT_BFLOAT16LE
#endif
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        char name[] = {(char)('a' + i), 0}, bytes[8];
        hid_t dataset = vector_of(file, types[i], 1);
        put(dataset, types[i], "12345678");
        must(H5Olink(dataset, file, name, H5P_DEFAULT, H5P_DEFAULT));
        must(H5Dclose(dataset) | H5Fclose(file));
        file = open_store(store, H5F_ACC_RDWR, NULL);
        dataset = must_id(H5Dopen2(file, name, H5P_DEFAULT));
        hid_t type = must_id(H5Dget_type(dataset));
        assert_true(H5Tequal(type, types[i]) > 0);
        must(get(dataset, type, H5P_DEFAULT, bytes));
        assert_memory_equal(bytes, "12345678", H5Tget_size(type));
        must(H5Tclose(type) | H5Dclose(dataset));
    }
    must(H5Tclose(small) | H5Fclose(file));
}

/* Models are often built to trap these, and many take the largest number for a missing value. */
static void extreme_values_raise_no_floating_point_exception(void **state)
{
    const double values[] = {DBL_MAX, -DBL_MAX, FLT_MAX, INFINITY, NAN};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        const char *name = store_name("a.zarr");
        hid_t file = create_store(name, NULL), space = must_id(H5Screate(H5S_SCALAR));
        hid_t type = H5T_NATIVE_DOUBLE, list = must_id(H5Pcreate(H5P_DATASET_CREATE));
        double shown[2];
        (void)feclearexcept(FE_ALL_EXCEPT);
        must(H5Pset_fill_value(list, type, &values[i]));
        hid_t dataset = must_id(H5Dcreate2(file, "x", type, space, H5P_DEFAULT, list, H5P_DEFAULT));
        hid_t attribute = must_id(H5Acreate2(file, "a", type, space, H5P_DEFAULT, H5P_DEFAULT));
        must(H5Awrite(attribute, type, &values[i]));
        must(H5Aclose(attribute) | H5Dclose(dataset) | H5Fclose(file));
        file = open_store(name, H5F_ACC_RDONLY, NULL);
        dataset = must_id(H5Dopen2(file, "x", H5P_DEFAULT));
        attribute = must_id(H5Aopen(file, "a", H5P_DEFAULT));
        must(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &shown[0]));
        must(H5Aread(attribute, type, &shown[1]));
        assert_false(fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO));
        assert_memory_equal(&shown[0], &values[i], sizeof(double));
        assert_memory_equal(&shown[1], &values[i], sizeof(double));
        must(H5Aclose(attribute) | H5Dclose(dataset) | H5Fclose(file));
        must(H5Pclose(list) | H5Sclose(space));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(members_that_one_side_lacks_are_left_alone),
        scratch_test(an_opaque_type_takes_the_stored_bytes),
        scratch_test(an_opaque_type_with_a_tag_matches_no_other),
        scratch_test(doubles_beyond_a_float_become_infinite),
        scratch_test(a_conversion_callback_replaces_values_or_stops_the_read),
        scratch_test(transforms_work_in_the_memory_type),
        scratch_test(variable_data_comes_from_the_allocator_in_the_size_announced),
        scratch_test(a_string_member_that_was_never_written_is_null),
        scratch_test(unrelated_types_do_not_convert),
        scratch_test(rare_types_survive_reopening),
        scratch_test(extreme_values_raise_no_floating_point_exception),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
