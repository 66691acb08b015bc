/* Reads one element of the 100 x 100 dataset "data" COUNT times, and prints the seconds taken. */
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    hid_t file = H5Fopen(argv[1], H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, "data", H5P_DEFAULT);
    hid_t space = H5Dget_space(dataset);
    hid_t scalar = H5Screate(H5S_SCALAR);
    long count = strtol(argv[2], NULL, 10);

    double start = now();
    for (long i = 0; i < count; i++) {
        hsize_t at[2] = {(hsize_t)i / 100 % 100, (hsize_t)i % 100};
        int64_t value;
        if (H5Sselect_hyperslab(space, H5S_SELECT_SET, at, NULL, (hsize_t[]){1, 1}, NULL) < 0 ||
            H5Dread(dataset, H5T_NATIVE_INT64, scalar, space, H5P_DEFAULT, &value) < 0 ||
            value != i % 10000)
            return 1;
    }
    printf("%f\n", now() - start);
    return H5Dclose(dataset) < 0 || H5Fclose(file) < 0;
}
