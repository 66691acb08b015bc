/* An ordinary HDF5 program: it knows nothing of Zarr, and links only to HDF5.
 *
 *     h5zarr run -- ./weather weather.h5 */
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DAYS = 3,
    ROWS = 2,
    COLUMNS = 4
};

static hid_t checked(hid_t result)
{
    if (result < 0)
        exit(EXIT_FAILURE);
    return result;
}

static void set_units(hid_t dataset, const char *units)
{
    hid_t type = checked(H5Tcopy(H5T_C_S1));
    hid_t scalar = checked(H5Screate(H5S_SCALAR));
    checked(H5Tset_size(type, H5T_VARIABLE));
    hid_t attribute = checked(H5Acreate2(dataset, "units", type, scalar, H5P_DEFAULT, H5P_DEFAULT));
    checked(H5Awrite(attribute, type, &units));
    checked(H5Aclose(attribute));
    checked(H5Sclose(scalar));
    checked(H5Tclose(type));
}

static hid_t create_temperature(hid_t file)
{
    hid_t space = checked(H5Screate_simple(3, (hsize_t[]){0, ROWS, COLUMNS},
                                           (hsize_t[]){H5S_UNLIMITED, ROWS, COLUMNS}));
    hid_t creation = checked(H5Pcreate(H5P_DATASET_CREATE));
    checked(H5Pset_chunk(creation, 3, (hsize_t[]){1, ROWS, COLUMNS}));
    checked(H5Pset_deflate(creation, 4));
    hid_t dataset = checked(
        H5Dcreate2(file, "temperature", H5T_IEEE_F32LE, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    set_units(dataset, "K");
    checked(H5Pclose(creation));
    checked(H5Sclose(space));
    return dataset;
}

static void append_day(hid_t dataset, hsize_t day)
{
    float field[ROWS * COLUMNS];
    for (int at = 0; at < ROWS * COLUMNS; at++)
        field[at] = 270.0F + 10.0F * (float)day + 0.5F * (float)at;

    checked(H5Dset_extent(dataset, (hsize_t[]){day + 1, ROWS, COLUMNS}));
    hid_t space = checked(H5Dget_space(dataset));
    checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){day, 0, 0}, NULL,
                                (hsize_t[]){1, ROWS, COLUMNS}, NULL));
    checked(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_BLOCK, space, H5P_DEFAULT, field));
    checked(H5Sclose(space));
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "weather.h5";
    hid_t file = checked(H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    hid_t dataset = create_temperature(file);
    for (hsize_t day = 0; day < DAYS; day++)
        append_day(dataset, day);
    checked(H5Dclose(dataset));
    checked(H5Fclose(file));
    printf("wrote %d days to %s\n", DAYS, name);
    return EXIT_SUCCESS;
}
