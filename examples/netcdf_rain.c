/* An ordinary netCDF-4 program. xarray.open_zarr("zip::rain.nc") opens what it writes.
 *
 *     h5zarr run -- ./netcdf_rain rain.nc */
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int status)
{
    if (status != NC_NOERR) {
        (void)fprintf(stderr, "netcdf_rain: %s\n", nc_strerror(status));
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    const char *units = "days since 2020-01-01";
    int file, dimensions[2], time, rain;

    check(nc_create(argc > 1 ? argv[1] : "rain.nc", NC_NETCDF4 | NC_CLOBBER, &file));
    check(nc_def_dim(file, "time", NC_UNLIMITED, &dimensions[0]));
    check(nc_def_dim(file, "station", 2, &dimensions[1]));
    check(nc_def_var(file, "time", NC_INT, 1, dimensions, &time));
    check(nc_put_att_text(file, time, "units", strlen(units), units));
    check(nc_def_var(file, "rain", NC_FLOAT, 2, dimensions, &rain));
    check(nc_def_var_deflate(file, rain, NC_SHUFFLE, 1, 4));

    for (int day = 0; day < 3; day++) {
        size_t start[] = {(size_t)day, 0};
        float millimetres[] = {(float)day, (float)day + 0.5F};
        check(nc_put_var1_int(file, time, start, &day));
        check(nc_put_vara_float(file, rain, start, (size_t[]){1, 2}, millimetres));
    }
    check(nc_close(file));
    return EXIT_SUCCESS;
}
