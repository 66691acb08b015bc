/* Random datatypes of every class, written and read through random relatives of themselves. Native
 * HDF5 does the same, and gives the expected values. */
#include "stores.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ELEMENTS = 7,
    ROUNDS = 150
};

/* `shape` decides the structure, and `detail` the rest, so types of one shape seed convert. */
typedef struct type_seeds {
    uint64_t shape;
    uint64_t detail;
    bool drops_members;
} type_seeds;

static hid_t random_type(type_seeds *seeds, int depth);

static hid_t random_number(uint64_t *detail)
{
    const hid_t plain[] = {H5T_STD_I8LE,   H5T_STD_U8BE,   H5T_STD_I16BE,     H5T_STD_U16LE,
                           H5T_STD_I32LE,  H5T_STD_U32BE,  H5T_STD_I64BE,     H5T_STD_I64LE,
                           H5T_STD_U64LE,  H5T_IEEE_F32LE, H5T_IEEE_F32BE,    H5T_IEEE_F64LE,
                           H5T_IEEE_F64BE, H5T_IEEE_F16LE, H5T_NATIVE_LDOUBLE};
    uint64_t choice = random_below(detail, sizeof plain / sizeof *plain + 1);
    if (choice > 0)
        return must_id(H5Tcopy(plain[choice - 1]));
    hid_t odd = must_id(H5Tcopy(H5T_STD_I32BE));
    must(H5Tset_precision(odd, 13));
    must(H5Tset_offset(odd, 5));
    return odd;
}

static hid_t random_string(uint64_t *detail, bool variable)
{
    hid_t type = must_id(H5Tcopy(H5T_C_S1));
    must(H5Tset_size(type, variable ? H5T_VARIABLE : 1 + random_below(detail, 9)));
    must(H5Tset_strpad(type, (H5T_str_t)random_below(detail, 3)));
    return type;
}

static hid_t random_enum(uint64_t *detail)
{
    bool wide = random_below(detail, 2);
    hid_t type = must_id(H5Tenum_create(wide ? H5T_NATIVE_INT : H5T_NATIVE_UCHAR));
    const char *const names[] = {"red", "green", "blue"};
    /* Zero has a name, since elements that were never written hold it. */
    for (int i = 0, step = 1 + (int)random_below(detail, 2); i < 3; i++)
        must(H5Tenum_insert(type, names[i], wide ? (void *)&(int){i * step} : &(char){(char)i}));
    return type;
}

static hid_t random_compound(type_seeds *seeds, int depth)
{
    hid_t type = must_id(H5Tcreate(H5T_COMPOUND, 1));
    size_t size = 0;
    for (uint64_t i = 0, count = 1 + random_below(&seeds->shape, 4); i < count; i++) {
        hid_t member = random_type(seeds, depth + 1);
        if (i == 0 || !seeds->drops_members || random_below(&seeds->detail, 3)) {
            size_t offset = size + 8 * random_below(&seeds->detail, 2);
            size = offset + H5Tget_size(member);
            must(H5Tset_size(type, size));
            must(H5Tinsert(type, (char[]){(char)('z' - i), 0}, offset, member));
        }
        must(H5Tclose(member));
    }
    return type;
}

static hid_t random_container(type_seeds *seeds, int depth, bool variable)
{
    hsize_t lengths[] = {1 + random_below(&seeds->shape, 3), 2};
    unsigned rank = 1 + (unsigned)random_below(&seeds->shape, 2);
    hid_t base = random_type(seeds, depth + 1);
    hid_t type = must_id(variable ? H5Tvlen_create(base) : H5Tarray_create2(base, rank, lengths));
    must(H5Tclose(base));
    return type;
}

static hid_t random_type(type_seeds *seeds, int depth)
{
    uint64_t choice = random_below(&seeds->shape, depth == 0 ? 15 : depth < 3 ? 11 : 7);
    if (choice < 2)
        return random_number(&seeds->detail);
    if (choice < 4)
        return random_string(&seeds->detail, choice == 2);
    if (choice == 4)
        return random_enum(&seeds->detail);
    if (choice == 5)
        return must_id(H5Tcopy(random_below(&seeds->detail, 2) ? H5T_STD_B16BE : H5T_STD_B32LE));
    if (choice == 6) {
        hid_t type = must_id(H5Tcreate(H5T_OPAQUE, 5));
        must(H5Tset_tag(type, "five bytes"));
        return type;
    }
    return choice < 9 ? random_container(seeds, depth, choice == 7) : random_compound(seeds, depth);
}

static size_t array_length(hid_t type, hid_t base)
{
    return H5Tget_size(type) / H5Tget_size(base);
}

static void fill_leaf(hid_t type, uint8_t *element, uint64_t *seed)
{
    size_t size = H5Tget_size(type);
    H5T_class_t kind = H5Tget_class(type);
    const char *const texts[] = {"", "plain", "caf\xc3\xa9", "latin \xe9\xff", NULL};
    if (H5Tis_variable_str(type) > 0) {
        const char *text = texts[random_below(seed, 5)];
        memcpy(element, &(char *){text ? strdup(text) : NULL}, sizeof text);
    } else if (kind == H5T_INTEGER || kind == H5T_FLOAT) {
        long double number = ((long double)random_below(seed, 4000) - 1000) / 8;
        must(H5Tconvert(H5T_NATIVE_LDOUBLE, type, 1, &number, NULL, H5P_DEFAULT));
        memcpy(element, &number, size);
    } else if (kind == H5T_ENUM) {
        must(H5Tget_member_value(type, (unsigned)random_below(seed, 3), element));
    } else {
        for (size_t i = 0; i < size; i++)
            element[i] = random_below(seed, 5) ? (uint8_t)random_next(seed) : 0;
    }
}

static void fill(hid_t type, uint8_t *elements, size_t count, uint64_t *seed)
{
    H5T_class_t kind = H5Tget_class(type);
    for (size_t size = H5Tget_size(type); count > 0; count--, elements += size) {
        for (int i = 0; kind == H5T_COMPOUND && i < H5Tget_nmembers(type); i++) {
            hid_t member = H5Tget_member_type(type, i);
            fill(member, elements + H5Tget_member_offset(type, i), 1, seed);
            must(H5Tclose(member));
        }
        hid_t base = kind == H5T_ARRAY || kind == H5T_VLEN ? H5Tget_super(type) : -1;
        if (kind == H5T_ARRAY) {
            fill(base, elements, array_length(type, base), seed);
        } else if (kind == H5T_VLEN) {
            size_t length = random_below(seed, 3);
            hvl_t sequence = {length, length ? calloc(length, H5Tget_size(base)) : NULL};
            fill(base, sequence.p, length, seed);
            memcpy(elements, &sequence, sizeof sequence);
        } else if (kind != H5T_COMPOUND) {
            fill_leaf(type, elements, seed);
        }
        if (base >= 0)
            must(H5Tclose(base));
    }
}

static void print_leaf(FILE *text, hid_t type, const uint8_t *element)
{
    enum {
        X87_BYTES = 10
    };
    const char *string;
    if (H5Tis_variable_str(type) > 0) {
        memcpy(&string, element, sizeof string);
        (void)fprintf(text, string ? "'%s'" : "NULL", string);
        return;
    }
    bool is_padded = H5Tequal(type, H5T_NATIVE_LDOUBLE) > 0;
    for (size_t i = 0; i < (is_padded ? X87_BYTES : H5Tget_size(type)); i++)
        (void)fprintf(text, "%02x", element[i]);
}

static void print(FILE *text, hid_t type, const uint8_t *elements, size_t count)
{
    H5T_class_t kind = H5Tget_class(type);
    (void)fputc('[', text);
    for (size_t size = H5Tget_size(type); count > 0; count--, elements += size) {
        for (int i = 0; kind == H5T_COMPOUND && i < H5Tget_nmembers(type); i++) {
            hid_t member = H5Tget_member_type(type, i);
            print(text, member, elements + H5Tget_member_offset(type, i), 1);
            must(H5Tclose(member));
        }
        hid_t base = kind == H5T_ARRAY || kind == H5T_VLEN ? H5Tget_super(type) : -1;
        hvl_t sequence;
        if (kind == H5T_ARRAY) {
            print(text, base, elements, array_length(type, base));
        } else if (kind == H5T_VLEN) {
            memcpy(&sequence, elements, sizeof sequence);
            print(text, base, sequence.p, sequence.len);
        } else if (kind != H5T_COMPOUND) {
            print_leaf(text, type, elements);
        }
        if (base >= 0)
            must(H5Tclose(base));
        (void)fputc(' ', text);
    }
    (void)fputc(']', text);
}

static void discard(hid_t type, void *elements)
{
    hid_t space = H5Screate_simple(1, &(hsize_t){ELEMENTS}, NULL);
    must(H5Treclaim(type, space, H5P_DEFAULT, elements));
    must(H5Sclose(space));
    free(elements);
}

static void write_random(hid_t object, hid_t type, uint64_t seed)
{
    void *elements = calloc(ELEMENTS, H5Tget_size(type));
    fill(type, elements, ELEMENTS, &seed);
    if (H5Iget_type(object) == H5I_ATTR)
        must(H5Awrite(object, type, elements));
    else
        must(H5Dwrite(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements));
    discard(type, elements);
}

static void read_and_print(FILE *text, hid_t object, hid_t type)
{
    void *elements = calloc(ELEMENTS, H5Tget_size(type));
    if (H5Iget_type(object) == H5I_ATTR)
        must(H5Aread(object, type, elements));
    else
        must(H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements));
    print(text, type, elements, ELEMENTS);
    discard(type, elements);
}

static hid_t relative(uint64_t round, uint64_t which, bool drops_members)
{
    return random_type(&(type_seeds){round, round * 8 + which, drops_members}, 0);
}

static void write_round(hid_t file, const char *name, uint64_t round)
{
    hid_t stored = relative(round, 0, false), other = relative(round, 1, round % 2);
    hid_t space = H5Screate_simple(1, &(hsize_t){ELEMENTS}, NULL);
    hid_t dataset =
        must_id(H5Dcreate2(file, name, stored, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hid_t attribute = must_id(H5Acreate2(dataset, "a", stored, space, H5P_DEFAULT, H5P_DEFAULT));
    write_random(dataset, stored, round);
    write_random(attribute, stored, round);
    /* Inside a sequence, native HDF5 leaves the members that are not written undefined. */
    if (round % 3 && (round % 2 == 0 || H5Tdetect_class(stored, H5T_VLEN) == 0))
        write_random(dataset, other, round + 1);
    must(H5Aclose(attribute) | H5Dclose(dataset) | H5Sclose(space));
    must(H5Tclose(stored) | H5Tclose(other));
}

static char *read_round(hid_t file, const char *name, uint64_t round)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    hid_t dataset = must_id(H5Dopen2(file, name, H5P_DEFAULT));
    hid_t attribute = must_id(H5Aopen(dataset, "a", H5P_DEFAULT));
    hid_t types[] = {relative(round, 0, false), relative(round, 2, true), H5Dget_type(dataset),
                     H5Aget_type(attribute)};
    assert_true(H5Tequal(types[0], types[2]) > 0 && H5Tequal(types[0], types[3]) > 0);
    for (int i = 0; i < 4; i++) {
        read_and_print(stream, dataset, types[i]);
        read_and_print(stream, attribute, types[i]);
        must(H5Tclose(types[i]));
    }
    must(H5Aclose(attribute) | H5Dclose(dataset));
    assert_int_equal(fclose(stream), 0);
    return text;
}

static void random_types_convert_as_in_native_files(void **state)
{
    (void)state;
    const char *store = store_name("a.zarr");
    const char *factor = getenv("VOL_ZARR_ROUNDS");
    uint64_t rounds = ROUNDS * (factor ? strtoull(factor, NULL, 10) : 1);
    char name[32];
    hid_t ours = create_store(store, NULL), native = create_native("a.h5");
    for (uint64_t round = 0; round < rounds; round++) {
        (void)snprintf(name, sizeof name, "round%d", (int)round);
        write_round(native, name, round);
        write_round(ours, name, round);
    }
    must(H5Fclose(ours));
    ours = open_store(store, H5F_ACC_RDONLY, NULL);
    for (uint64_t round = 0; round < rounds; round++) {
        (void)snprintf(name, sizeof name, "round%d", (int)round);
        char *expected = read_round(native, name, round), *actual = read_round(ours, name, round);
        size_t same = 0;
        while (expected[same] && expected[same] == actual[same])
            same++;
        if (expected[same] != actual[same])
            fail_msg("%s, from %zu\nnative %.99s\nstore  %.99s", name, same, expected + same,
                     actual + same);
        free(expected);
        free(actual);
    }
    must(H5Fclose(ours) | H5Fclose(native));
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(random_types_convert_as_in_native_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
