/* Prints what a C program learns of each file's attributes, one line for each. Text is read as most
 * programs read it, and fails if it is not of the type char. */
#include <netcdf.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST = 256
};

static void check(int status, const char *what)
{
    if (status == NC_NOERR)
        return;
    fprintf(stderr, "%s: %s\n", what, nc_strerror(status));
    exit(1);
}

static void describe_attributes(const char *file, int group, int variable, const char *owner)
{
    char path[MOST], name[NC_MAX_NAME + 1];
    int count;
    check(nc_inq_grpname_full(group, NULL, path), owner);
    check(nc_inq_varnatts(group, variable, &count), owner);
    for (int i = 0; i < count; i++) {
        char text[MOST] = "";
        double numbers[MOST];
        nc_type type;
        size_t length;
        check(nc_inq_attname(group, variable, i, name), owner);
        check(nc_inq_att(group, variable, name, &type, &length), name);
        check(length < MOST ? NC_NOERR : NC_ERANGE, name);
        printf("%s\t%s\t%s\t%s\t%d\t", file, path, owner, name, type);
        if (type == NC_CHAR || type == NC_STRING) {
            check(nc_get_att_text(group, variable, name, text), name);
        } else {
            check(nc_get_att_double(group, variable, name, numbers), name);
            for (size_t k = 0; k < length; k++)
                printf("%.17g ", numbers[k]);
        }
        puts(text);
    }
}

static void describe_group(const char *file, int group)
{
    char name[NC_MAX_NAME + 1];
    int count, ids[MOST];
    describe_attributes(file, group, NC_GLOBAL, "");
    check(nc_inq_varids(group, &count, ids), file);
    for (int i = 0; i < count; i++) {
        check(nc_inq_varname(group, ids[i], name), file);
        describe_attributes(file, group, ids[i], name);
    }
    check(nc_inq_grps(group, &count, ids), file);
    for (int i = 0; i < count; i++)
        describe_group(file, ids[i]);
}

int main(int count, char **words)
{
    for (int i = 1; i < count; i++) {
        int file;
        check(nc_open(words[i], NC_NOWRITE, &file), words[i]);
        describe_group(words[i], file);
        check(nc_close(file), words[i]);
    }
    return 0;
}
