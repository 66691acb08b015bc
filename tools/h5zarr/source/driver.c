#include "source/driver.h"

#include "vol/core/report.h"

#include <stdlib.h>
#include <sys/param.h>

typedef struct driver_file {
    H5FD_t base;
    file_bytes *bytes;
    haddr_t end_of_addresses;
} driver_file;

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access_list, haddr_t most)
{
    (void)name, (void)flags, (void)most;
    file_bytes *const *bytes = (file_bytes *const *)H5Pget_driver_info(access_list);
    driver_file *file = bytes ? calloc(1, sizeof *file) : NULL;
    if (!file)
        return NULL;
    file->bytes = *bytes;
    return &file->base;
}

static herr_t close_file(H5FD_t *file)
{
    free(file);
    return 0;
}

static haddr_t get_end_of_addresses(const H5FD_t *file, H5FD_mem_t type)
{
    (void)type;
    return ((const driver_file *)file)->end_of_addresses;
}

static herr_t set_end_of_addresses(H5FD_t *file, H5FD_mem_t type, haddr_t end)
{
    (void)type;
    ((driver_file *)file)->end_of_addresses = end;
    return 0;
}

static haddr_t get_end_of_file(const H5FD_t *file, H5FD_mem_t type)
{
    (void)type;
    return bytes_size(((const driver_file *)file)->bytes);
}

static herr_t read_file(H5FD_t *file, H5FD_mem_t type, hid_t transfer_list, haddr_t address,
                        size_t size, void *bytes)
{
    (void)transfer_list;
    error_report error;
    file_bytes *from = ((driver_file *)file)->bytes;
    /* HDF5 reads ahead, and expects zeros past the end. It refuses a file that is cut short. */
    size_t count = address < bytes_size(from) ? MIN(size, bytes_size(from) - address) : 0;
    memset((char *)bytes + count, 0, size - count);
    return count > 0 && bytes_read(from, address, bytes, count, type == H5FD_MEM_DRAW, &error) < 0
               ? report_push(&error, H5E_VFL)
               : 0;
}

static herr_t write_file(H5FD_t *file, H5FD_mem_t type, hid_t transfer_list, haddr_t address,
                         size_t size, const void *bytes)
{
    (void)file, (void)type, (void)transfer_list, (void)address, (void)size, (void)bytes;
    return report_refuse(H5E_VFL, ERROR_READ_ONLY, "a source is only read");
}

hid_t driver_open_file(file_bytes *bytes, hid_t access_list)
{
    static const H5FD_class_t class = {.version = H5FD_CLASS_VERSION,
                                       .value = H5_VFD_RESERVED, /* the first for private use */
                                       .name = "h5zarr_source",
                                       .maxaddr = INT64_MAX,
                                       .fc_degree = H5F_CLOSE_WEAK,
                                       .fapl_size = sizeof(file_bytes *),
                                       .open = open_file,
                                       .close = close_file,
                                       .get_eoa = get_end_of_addresses,
                                       .set_eoa = set_end_of_addresses,
                                       .get_eof = get_end_of_file,
                                       .read = read_file,
                                       .write = write_file,
                                       .fl_map = H5FD_FLMAP_DICHOTOMY};
    static hid_t driver;
    if (driver <= 0)
        driver = H5FDregister(&class);
    hid_t list = H5Pcopy(access_list);
    hid_t file = H5Pset_driver(list, driver, (const void *)&bytes) < 0
                     ? H5I_INVALID_HID
                     : H5Fopen(NAME_OF_NO_FILE, H5F_ACC_RDONLY, list);
    report_close_keeping_errors(list);
    return file;
}
