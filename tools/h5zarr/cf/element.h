/* Stored numbers of the usual sizes. A long double holds each of them exactly. */
#ifndef TOOLS_H5ZARR_CF_ELEMENT_H
#define TOOLS_H5ZARR_CF_ELEMENT_H

#include <hdf5.h>
#include <stdbool.h>

typedef struct element_format {
    size_t size;
    bool is_float;
    bool is_signed;
    bool is_big_endian;
} element_format;

long double element_load(const element_format *format, const void *element);
/* The format must hold the number. */
void element_store(const element_format *format, long double number, void *element);
/* The nearest number of the format's precision, which may still be out of its range. */
long double element_round(const element_format *format, long double number);
/* The nearest in the format's range. */
long double element_clamp(const element_format *format, long double number);
/* The next number of the format, up or down. */
long double element_next(const element_format *format, long double number, bool is_upwards);

/* Byte order does not count. */
bool element_format_is_same(const element_format *a, const element_format *b);
/* The smallest that holds the numbers of both, as NumPy chooses it. */
element_format element_format_common(const element_format *a, const element_format *b);
/* One of HDF5's own types, which is little-endian. */
hid_t element_format_type(const element_format *format);

#endif
