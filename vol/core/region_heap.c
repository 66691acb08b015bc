#include "vol/core/region_heap.h"

#include "codecs/number.h"
#include "common/map.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"

#include <stdlib.h>
#include <sys/param.h>

/* In HDF5's file format: an object header of version 1, with one dataspace message of version 2. */
enum {
    PREFIX_SIZE = 16,
    MESSAGE_HEADER_SIZE = 8,
    LARGEST_HEADER = PREFIX_SIZE + MESSAGE_HEADER_SIZE + 8 + 2 * MAX_RANK * 8,
    MOST_HEADERS = 32
};

typedef struct object_header {
    uint64_t token;
    uint8_t bytes[LARGEST_HEADER];
} object_header;

typedef struct heap_entry {
    hdset_reg_ref_t reference;
    uint8_t content[];
} heap_entry;

typedef struct region_heap {
    void *file;
    hid_t access_list;
    byte_buffer image;
    haddr_t end;
    hash_map entries; /* by their content */
    model_file *store;
    unsigned long store_number;
    uint64_t missing_token;
    /* What HDF5 may have in its cache. */
    object_header headers[MOST_HEADERS];
    size_t header_count;
} region_heap;

static void store_le64(uint8_t *stored, uint64_t value)
{
    store_le32(stored, (uint32_t)value);
    store_le32(stored + 4, (uint32_t)(value >> 32));
}

static void describe_space(const model_space *space, uint8_t *header)
{
    size_t size = 8 + 2 * (size_t)space->rank * 8;
    uint8_t *message = header + PREFIX_SIZE, *body = message + MESSAGE_HEADER_SIZE;
    header[0] = header[2] = header[4] = 1; /* its version, messages and links */
    store_le32(header + 8, (uint32_t)(MESSAGE_HEADER_SIZE + size));
    store_le32(message, 1 | (uint32_t)size << 16); /* its type and size */
    body[0] = 2;
    body[1] = (uint8_t)space->rank;
    body[2] = space->rank > 0; /* it has a maximum */
    body[3] = space->is_null ? H5S_NULL : space->rank ? H5S_SIMPLE : H5S_SCALAR;
    for (size_t axis = 0; axis < space->rank; axis++) {
        store_le64(body + 4 + 8 * axis, space->extent[axis]);
        store_le64(body + 4 + 8 * (space->rank + axis), space->maximum[axis]);
    }
}

static int make_header(model_file *store, uint64_t token, object_header *header,
                       error_report *error)
{
    model_object *object;
    *header = (object_header){.token = token};
    if (model_object_open_token(store, token, &object, error) < 0)
        return -1;
    bool is_dataset = model_object_kind(object) == OBJECT_DATASET;
    if (is_dataset)
        describe_space(model_dataset_space(object), header->bytes);
    model_object_release(object);
    return is_dataset ? 0 : error_set(error, ERROR_NOT_FOUND, "the target is not a dataset");
}

static void copy_padded(byte_view from, uint64_t offset, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    if (offset < from.size)
        memcpy(bytes, from.data + offset, MIN(size, from.size - offset));
}

static herr_t read_header(region_heap *heap, haddr_t address, size_t size, void *bytes)
{
    error_report error;
    object_header *header = &heap->headers[heap->header_count ? heap->header_count - 1 : 0];
    /* HDF5 reads a long header in two steps. */
    if (heap->header_count == 0 || address - header->token >= LARGEST_HEADER) {
        header = &heap->headers[heap->header_count];
        if (make_header(heap->store, address, header, &error) < 0) {
            heap->missing_token = error.kind == ERROR_NOT_FOUND ? address : 0;
            return report_push(&error, H5E_REFERENCE);
        }
        heap->header_count++;
    }
    copy_padded((byte_view){header->bytes, LARGEST_HEADER}, address - header->token, bytes, size);
    return 0;
}

static H5FD_t *on_open(const char *name, unsigned flags, hid_t access_list, haddr_t limit)
{
    (void)name, (void)flags, (void)access_list, (void)limit;
    return calloc(1, sizeof(H5FD_t));
}

static herr_t on_close(H5FD_t *file)
{
    free(file);
    return 0;
}

/* Once the root group is made, no more headers are allocated, and one may lie anywhere. */
static haddr_t on_get_eoa(const H5FD_t *file, H5FD_mem_t type)
{
    (void)file;
    const region_heap *heap = vol_state.regions;
    return heap->file && type == H5FD_MEM_OHDR ? HADDR_MAX : heap->end;
}

static herr_t on_set_eoa(H5FD_t *file, H5FD_mem_t type, haddr_t end)
{
    (void)file, (void)type;
    byte_buffer *image = &vol_state.regions->image;
    if (end > image->capacity && buffer_reserve(image, 2 * end, ERROR_IGNORED) < 0)
        return report_refuse(H5E_RESOURCE, ERROR_NO_MEMORY, "out of memory");
    if (end > image->size)
        memset(image->data + image->size, 0, end - image->size);
    image->size = MAX(image->size, end);
    vol_state.regions->end = end;
    return 0;
}

static haddr_t on_get_eof(const H5FD_t *file, H5FD_mem_t type)
{
    (void)file, (void)type;
    return vol_state.regions->image.size;
}

static herr_t on_read(H5FD_t *file, H5FD_mem_t type, hid_t transfer_list, haddr_t address,
                      size_t size, void *bytes)
{
    (void)file, (void)transfer_list;
    region_heap *heap = vol_state.regions;
    if (type == H5FD_MEM_OHDR && address >= heap->image.size)
        return read_header(heap, address, size, bytes);
    copy_padded(buffer_view(&heap->image), address, bytes, size);
    return 0;
}

/* HDF5 has checked that this lies before the end. */
static herr_t on_write(H5FD_t *file, H5FD_mem_t type, hid_t transfer_list, haddr_t address,
                       size_t size, const void *bytes)
{
    (void)file, (void)type, (void)transfer_list;
    memcpy(vol_state.regions->image.data + address, bytes, size);
    return 0;
}

static const H5FD_class_t DRIVER = {.version = H5FD_CLASS_VERSION,
                                    .value = H5_VFD_RESERVED + 1,
                                    .name = "vol_zarr_regions",
                                    .maxaddr = HADDR_MAX,
                                    .fc_degree = H5F_CLOSE_WEAK,
                                    .open = on_open,
                                    .close = on_close,
                                    .get_eoa = on_get_eoa,
                                    .set_eoa = on_set_eoa,
                                    .get_eof = on_get_eof,
                                    .read = on_read,
                                    .write = on_write,
                                    .fl_map = H5FD_FLMAP_DICHOTOMY};

/* Older encodings list every block of a strided selection, and take quadratic time to decode. */
static int make_access_list(region_heap *heap, error_report *error)
{
    hid_t driver = H5FDregister(&DRIVER), list = H5Pcreate(H5P_FILE_ACCESS);
    int status = 0;
    if (driver < 0 || list < 0 || H5Pset_vol(list, H5VL_NATIVE, NULL) < 0 ||
        H5Pset_driver(list, driver, NULL) < 0 ||
        H5Pset_libver_bounds(list, H5F_LIBVER_V112, H5F_LIBVER_LATEST) < 0) {
        status = error_from_hdf5(error, "cannot make an in-memory HDF5 file");
        id_close(list);
    } else {
        heap->access_list = list;
    }
    id_close(driver);
    return status;
}

static int open_file(region_heap *heap, error_report *error)
{
    static const char name[] = "/dev/null/regions";
    if (!heap->access_list && make_access_list(heap, error) < 0)
        return -1;
    hid_t file = heap->image.size ? H5Fopen(name, H5F_ACC_RDWR, heap->access_list)
                                  : H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, heap->access_list);
    return native_drop_id(file, &heap->file, error);
}

/* This is also how HDF5 is made to forget the headers. */
static void close_file(region_heap *heap)
{
    void *file = heap->file;
    heap->file = NULL;
    heap->header_count = 0;
    if (file)
        native_close(file, H5I_FILE, H5P_DEFAULT, NULL);
}

static int prepare(region_heap **heap, error_report *error)
{
    if (vol_state.phase == LIBRARY_CLOSING)
        return error_set(error, ERROR_UNSUPPORTED,
                         "old-style region references cannot be used while HDF5 closes");
    if (!vol_state.regions && !(vol_state.regions = calloc(1, sizeof **heap)))
        return error_no_memory(error);
    *heap = vol_state.regions;
    return (*heap)->file ? 0 : open_file(*heap, error);
}

static bool headers_are_current(const region_heap *heap, const vol_file *store)
{
    if (heap->store_number != store->number || heap->header_count == MOST_HEADERS)
        return false;
    for (const object_header *old = heap->headers; old < heap->headers + heap->header_count;
         old++) {
        object_header now;
        if (make_header(store->model, old->token, &now, ERROR_IGNORED) < 0 ||
            memcmp(now.bytes, old->bytes, sizeof now.bytes) != 0)
            return false;
    }
    return true;
}

void *region_heap_for(const vol_file *store)
{
    region_heap *heap = vol_state.regions;
    if (heap && heap->header_count > 0 && !headers_are_current(heap, store))
        close_file(heap);
    if (prepare(&heap, ERROR_IGNORED) < 0)
        return NULL;
    heap->store = store->model;
    heap->store_number = store->number;
    heap->missing_token = 0;
    return heap->file;
}

/* H5Sencode gives three bytes, the size of the extent, the extent, and then the selection. */
static int encode_entry(uint64_t token, hid_t space_id, hid_t access_list, heap_entry **entry,
                        size_t *size, error_report *error)
{
    size_t whole = 0;
    if (H5Sencode2(space_id, NULL, &whole, access_list) < 0)
        return error_from_hdf5(error, "cannot encode a region");
    if (!(*entry = calloc(1, sizeof **entry + whole)))
        return error_no_memory(error);
    uint8_t *content = (*entry)->content;
    if (H5Sencode2(space_id, content, &whole, access_list) < 0)
        return error_from_hdf5(error, "cannot encode a region");
    size_t start = 7 + (size_t)load_le32(content + 3);
    memmove(content + sizeof token, content + start, whole - start);
    store_le64(content, token);
    *size = sizeof token + whole - start;
    return 0;
}

int region_heap_add(uint64_t token, hid_t space_id, void *reference, error_report *error)
{
    region_heap *heap;
    heap_entry *made = NULL;
    size_t size;
    int status = -1;
    if (prepare(&heap, error) < 0 ||
        encode_entry(token, space_id, heap->access_list, &made, &size, error) < 0)
        goto done;
    const heap_entry *entry = map_get(&heap->entries, made->content, size);
    if (!entry) {
        if (native_vol->blob_cls.put(heap->file, made->content, size, &made->reference, NULL) < 0) {
            report_take(error, "cannot make an old-style region reference");
            goto done;
        }
        if (map_put(&heap->entries, made->content, size, made, error) < 0)
            goto done;
        entry = made;
        made = NULL;
    }
    memcpy(reference, &entry->reference, sizeof entry->reference);
    status = 0;
done:
    free(made);
    return status;
}

uint64_t region_heap_missing_token(void)
{
    return vol_state.regions ? vol_state.regions->missing_token : 0;
}

void region_heap_free(void)
{
    region_heap *heap = vol_state.regions;
    size_t cursor = 0;
    if (!heap)
        return;
    close_file(heap);
    for (void *entry; (entry = map_next(&heap->entries, &cursor));)
        free(entry);
    map_free(&heap->entries);
    id_close(heap->access_list);
    buffer_free(&heap->image);
    free(heap);
    vol_state.regions = NULL;
}
