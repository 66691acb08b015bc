/* Creates a netCDF file, then reopens it to append, redefine, and read with a stride. */
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status)
{
    if (status != NC_NOERR) {
        (void)fprintf(stderr, "%s\n", nc_strerror(status));
        exit(1);
    }
}

static void put_record(int file, int variable, size_t record)
{
    int row[6];
    for (int i = 0; i < 6; i++)
        row[i] = (int)record * 10 + i;
    check(nc_put_vara_int(file, variable, (size_t[]){record, 0}, (size_t[]){1, 6}, row));
}

int main(int count, char **arguments)
{
    int file = 0;
    int axes[2];
    int field = 0;
    int label = 0;
    int picked[6];
    if (count != 2)
        return 2;
    check(nc_create(arguments[1], NC_NETCDF4 | NC_CLOBBER, &file));
    check(nc_def_dim(file, "time", NC_UNLIMITED, &axes[0]));
    check(nc_def_dim(file, "x", 6, &axes[1]));
    check(nc_def_var(file, "field", NC_INT, 2, axes, &field));
    check(nc_def_var_deflate(file, field, 1, 1, 3));
    put_record(file, field, 0);
    check(nc_close(file));

    check(nc_open(arguments[1], NC_WRITE, &file));
    put_record(file, field, 1);
    check(nc_redef(file));
    check(nc_def_var(file, "label", NC_STRING, 1, axes, &label));
    check(nc_put_att_text(file, field, "units", 1, "K"));
    check(nc_enddef(file));
    put_record(file, field, 2);
    check(nc_put_var1_string(file, label, (size_t[]){1}, (const char *[]){"second"}));
    check(nc_close(file));

    check(nc_open(arguments[1], NC_NOWRITE, &file));
    check(nc_get_vars_int(file, field, (size_t[]){0, 1}, (size_t[]){2, 3}, (ptrdiff_t[]){2, 2},
                          picked));
    for (int i = 0; i < 6; i++)
        printf("%d\n", picked[i]);
    check(nc_close(file));
    return 0;
}
