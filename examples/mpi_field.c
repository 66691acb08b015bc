/* Each rank writes its rows of one compressed field. Nothing here is particular to Zarr.
 *
 *     mpiexec -n 4 h5zarr run -- ./mpi_field field.zarr */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 721,
    COLUMNS = 1440
};

static hid_t must(hid_t result)
{
    if (result < 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    return result;
}

static hid_t create_field(hid_t file, hid_t space)
{
    hid_t creation = must(H5Pcreate(H5P_DATASET_CREATE));
    must(H5Pset_chunk(creation, 2, (hsize_t[]){100, 360}));
    must(H5Pset_deflate(creation, 4));
    hid_t field = must(
        H5Dcreate2(file, "temperature", H5T_IEEE_F32LE, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    H5Pclose(creation);
    return field;
}

static void write_rows(hid_t field, hid_t space, hsize_t first, hsize_t end)
{
    hsize_t count[] = {end - first, COLUMNS};
    float *values = calloc(count[0] * COLUMNS + 1, sizeof *values);
    must(values ? 0 : -1);
    for (hsize_t row = first; values && row < end; row++)
        for (hsize_t column = 0; column < COLUMNS; column++)
            values[(row - first) * COLUMNS + column] = 250 + (float)row / 10;

    hid_t memory = must(H5Screate_simple(2, count, NULL));
    hid_t transfer = must(H5Pcreate(H5P_DATASET_XFER));
    must(H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE));
    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){first, 0}, NULL, count, NULL));
    must(H5Dwrite(field, H5T_NATIVE_FLOAT, memory, space, transfer, values));
    H5Pclose(transfer);
    H5Sclose(memory);
    free(values);
}

int main(int argc, char **argv)
{
    int rank = 0;
    int ranks = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const char *name = argc > 1 ? argv[1] : "field.zarr";

    hid_t access = must(H5Pcreate(H5P_FILE_ACCESS));
    must(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
    hid_t file = must(H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    hid_t space = must(H5Screate_simple(2, (hsize_t[]){ROWS, COLUMNS}, NULL));
    hid_t field = create_field(file, space);
    write_rows(field, space, (hsize_t)rank * ROWS / (hsize_t)ranks,
               (hsize_t)(rank + 1) * ROWS / (hsize_t)ranks);
    must(H5Dclose(field));
    H5Sclose(space);
    H5Pclose(access);
    must(H5Fclose(file));

    if (rank == 0)
        printf("%d ranks wrote %s\n", ranks, name);
    MPI_Finalize();
    return 0;
}
