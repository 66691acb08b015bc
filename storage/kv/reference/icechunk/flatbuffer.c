#include "storage/kv/reference/icechunk/flatbuffer.h"

bool flat_require(flat_reader *flat, bool condition)
{
    flat->is_damaged |= !condition;
    return condition;
}

static bool holds(flat_reader *flat, size_t position, uint64_t size)
{
    return flat_require(flat, position <= flat->bytes.size && size <= flat->bytes.size - position);
}

uint64_t flat_read(flat_reader *flat, size_t position, size_t size)
{
    uint64_t number = 0;
    if (holds(flat, position, size))
        while (size-- > 0)
            number = number << 8 | flat->bytes.data[position + size];
    return number;
}

/* Whatever an offset leads to starts with four bytes. */
static size_t follow(flat_reader *flat, size_t position)
{
    uint64_t offset = flat_read(flat, position, 4);
    return flat_require(flat, offset > 0) && holds(flat, position + offset, 4) ? position + offset
                                                                               : 0;
}

size_t flat_root(flat_reader *flat)
{
    return follow(flat, 0);
}

static size_t find_field(flat_reader *flat, size_t table, unsigned field)
{
    if (table == 0)
        return 0;
    int64_t vtable = (int64_t)table - (int32_t)flat_read(flat, table, 4);
    size_t slot = 4 + 2 * (size_t)field;
    if (!flat_require(flat, vtable >= 0) || slot + 2 > flat_read(flat, (size_t)vtable, 2))
        return 0;
    uint64_t offset = flat_read(flat, (size_t)vtable + slot, 2);
    return offset ? table + offset : 0;
}

uint64_t flat_number(flat_reader *flat, size_t table, unsigned field, size_t size)
{
    size_t position = find_field(flat, table, field);
    return position ? flat_read(flat, position, size) : 0;
}

byte_view flat_struct(flat_reader *flat, size_t table, unsigned field, size_t size)
{
    size_t position = find_field(flat, table, field);
    return position && holds(flat, position, size) ? (byte_view){flat->bytes.data + position, size}
                                                   : (byte_view){0};
}

size_t flat_table(flat_reader *flat, size_t table, unsigned field)
{
    size_t position = find_field(flat, table, field);
    return position ? follow(flat, position) : 0;
}

flat_vector flat_elements(flat_reader *flat, size_t table, unsigned field, size_t size)
{
    size_t position = flat_table(flat, table, field);
    uint64_t count = position ? flat_read(flat, position, 4) : 0;
    return position && holds(flat, position + 4, count * size) ? (flat_vector){position + 4, count}
                                                               : (flat_vector){0};
}

byte_view flat_bytes(flat_reader *flat, size_t table, unsigned field)
{
    flat_vector bytes = flat_elements(flat, table, field, 1);
    return bytes.start ? (byte_view){flat->bytes.data + bytes.start, bytes.count} : (byte_view){0};
}

flat_vector flat_tables(flat_reader *flat, size_t table, unsigned field)
{
    flat_vector tables = flat_elements(flat, table, field, 4);
    flat_require(flat, tables.start > 0);
    return tables;
}

size_t flat_table_at(flat_reader *flat, flat_vector tables, size_t index)
{
    return flat_require(flat, index < tables.count) ? follow(flat, tables.start + 4 * index) : 0;
}
