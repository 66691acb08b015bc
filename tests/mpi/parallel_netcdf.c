/* Ranks append their columns of a compressed record variable, reopen the file, and read it all. */
#include <mpi.h>
#include <netcdf.h>
#include <netcdf_par.h>
#include <stdio.h>

enum {
    STEPS = 5,
    ROWS = 30,
    COLUMNS = 47
};

static void must(int code)
{
    if (code == NC_NOERR)
        return;
    (void)fprintf(stderr, "%s\n", nc_strerror(code));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static float value_at(size_t step, size_t row, size_t column)
{
    return (float)(step * 10000 + row * 100 + column);
}

static void define(int file)
{
    int axes[3];
    int variable = 0;
    must(nc_def_dim(file, "time", NC_UNLIMITED, &axes[0]));
    must(nc_def_dim(file, "y", ROWS, &axes[1]));
    must(nc_def_dim(file, "x", COLUMNS, &axes[2]));
    must(nc_def_var(file, "rain", NC_FLOAT, 3, axes, &variable));
    must(nc_def_var_chunking(file, variable, NC_CHUNKED, (size_t[]){2, 25, 30}));
    must(nc_def_var_deflate(file, variable, 1, 1, 4));
    must(nc_put_att_text(file, variable, "units", 2, "mm"));
    must(nc_def_var(file, "x", NC_FLOAT, 1, &axes[2], &variable));
    must(nc_enddef(file));
}

static void append(int file, size_t first_step, size_t end_step, size_t first, size_t count)
{
    static float values[ROWS * COLUMNS];
    must(nc_var_par_access(file, 0, NC_COLLECTIVE));
    for (size_t step = first_step; step < end_step; step++) {
        for (size_t at = 0; at < ROWS * count; at++)
            values[at] = value_at(step, at / count, first + at % count);
        must(nc_put_vara_float(file, 0, (size_t[]){step, 0, first}, (size_t[]){1, ROWS, count},
                               values));
    }
    for (size_t at = 0; at < count; at++)
        values[at] = value_at(0, 0, first + at);
    must(nc_var_par_access(file, 1, NC_INDEPENDENT));
    must(nc_put_vara_float(file, 1, &first, &count, values));
}

static void check(int file)
{
    static float values[STEPS][ROWS][COLUMNS];
    must(nc_get_var_float(file, 0, &values[0][0][0]));
    for (size_t step = 0; step < STEPS; step++)
        for (size_t row = 0; row < ROWS; row++)
            for (size_t column = 0; column < COLUMNS; column++)
                must(values[step][row][column] == value_at(step, row, column) ? NC_NOERR
                                                                              : NC_ERANGE);
}

int main(int argc, char **argv)
{
    int rank = 0;
    int ranks = 1;
    int file = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    size_t first = (size_t)(COLUMNS * rank / ranks);
    size_t count = (size_t)(COLUMNS * (rank + 1) / ranks) - first;

    must(nc_create_par(argv[1], NC_NETCDF4 | NC_CLOBBER, MPI_COMM_WORLD, MPI_INFO_NULL, &file));
    define(file);
    append(file, 0, 3, first, count);
    must(nc_close(file));

    must(nc_open_par(argv[1], NC_WRITE, MPI_COMM_WORLD, MPI_INFO_NULL, &file));
    append(file, 3, STEPS, first, count);
    must(nc_sync(file));
    check(file);
    must(nc_close(file));
    MPI_Finalize();
    return 0;
}
