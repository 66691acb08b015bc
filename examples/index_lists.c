/* Reads chosen rows and columns with H5zarr_read_indexed. It links to the plugin, and picks the
 * connector itself, so it needs no environment variable.
 *
 *     ./index_lists grid.zarr */
#include <H5VLzarr.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int grid[10 * 10];
    for (int at = 0; at < 10 * 10; at++)
        grid[at] = at;

    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (argc != 2 || H5Pset_fapl_zarr(access, "compressor=zstd:3") < 0)
        return EXIT_FAILURE;
    hid_t file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hid_t space = H5Screate_simple(2, (hsize_t[]){10, 10}, NULL);
    hid_t dataset =
        H5Dcreate2(file, "grid", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    if (H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, grid) < 0)
        return EXIT_FAILURE;

    const hsize_t rows[] = {7, 2, 7};
    const hsize_t columns[] = {0, 9};
    int picked[3][2];
    if (H5zarr_read_indexed(dataset, H5T_NATIVE_INT, (const hsize_t *[]){rows, columns},
                            (hsize_t[]){3, 2}, picked) < 0)
        return EXIT_FAILURE;
    for (int row = 0; row < 3; row++)
        printf("%d %d\n", picked[row][0], picked[row][1]);

    return H5Dclose(dataset) < 0 || H5Sclose(space) < 0 || H5Fclose(file) < 0 ||
           H5Pclose(access) < 0;
}
