/* A collective write, in which each object (a chunk or a shard) is stored once.
 *
 * Each member names the objects that it touches to their "judge", the member that their name hashes
 * to. For an object that several touch, the judge picks one of them as its owner, and a round. In
 * each round members write their pieces into the cache and hand them to the owners, which store
 * them. So no member learns of objects that are not its concern, and a round fits in the cache.
 *
 * A member that fails goes on to the next exchange, where all learn of it and stop. */
#include "storage/model/team/internal.h"
#include "storage/model/team/judge.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROUND_SHARE = 4, /* of the cache */
};

typedef struct touched_object {
    gather_array *array;
    unsigned judge;
    verdict verdict;
    uint64_t name[]; /* the used part of an object_name */
} touched_object;

typedef struct collective_write {
    model_team *team;
    const team_transfer *call;
    uint64_t round_bytes;
    hash_map by_name;
    touched_object **touched;
    size_t touched_count;
    size_t touched_capacity;
    int32_t round;
    byte_buffer *sent; /* these four have an item for each member */
    byte_buffer *received;
    uint64_t *told;
    uint64_t *heard;
    int status;
    error_report *error;
} collective_write;

typedef struct dataset_route {
    collective_write *write;
    model_object *dataset;
} dataset_route;

static const object_name *name_of(const void *words)
{
    return words;
}

static void name_object(const model_object *dataset, const uint64_t *position, object_name *name)
{
    const dataset_state *state = dataset->dataset;
    size_t position_size = state->space.rank * sizeof *position;
    name->size = offsetof(object_name, position) + position_size;
    name->token = dataset->token;
    name->object_bytes =
        state->metadata->type.size ? state->metadata->type.size : sizeof(byte_view);
    for (unsigned axis = 0; axis < state->metadata->rank; axis++)
        name->object_bytes *= state->metadata->object_shape[axis];
    memcpy(name->position, position, position_size);
}

static int add_touched(collective_write *write, gather_array *array, const object_name *name)
{
    touched_object *object = malloc(sizeof *object + name->size);
    if (!object ||
        array_reserve((void *)&write->touched, &write->touched_capacity, write->touched_count + 1,
                      sizeof(touched_object *), write->error)) {
        free(object);
        return error_no_memory(write->error);
    }
    object->array = array;
    object->judge = (unsigned)(hash_bytes(name, name->size) % write->team->size);
    memcpy(object->name, name, name->size);
    write->touched[write->touched_count++] = object;
    if (map_put(&write->by_name, object->name, name->size, object, write->error))
        return -1;
    return buffer_append(&write->sent[object->judge], name, name->size, write->error);
}

static gather_route note_object(void *context, const uint64_t *position)
{
    const dataset_route *route = context;
    collective_write *write = route->write;
    object_name name;
    name_object(route->dataset, position, &name);
    if (write->status == 0 && !map_get(&write->by_name, &name, name.size))
        write->status = add_touched(write, route->dataset->dataset->chunks, &name);
    return ROUTE_SKIP;
}

static gather_route route_object(void *context, const uint64_t *position)
{
    const dataset_route *route = context;
    object_name name;
    name_object(route->dataset, position, &name);
    const touched_object *object = map_get(&route->write->by_name, &name, name.size);
    if (object->verdict.round != route->write->round)
        return ROUTE_SKIP;
    return object->verdict.owner == ALONE ? ROUTE_STORE : ROUTE_HOLD;
}

static void write_routed(collective_write *write, gather_route (*route)(void *, const uint64_t *))
{
    error_report cause;
    for (size_t i = 0; i < write->call->count; i++)
        write->call->transfers[i].route = route;
    if (write->status == 0 && gather_write(write->call->transfers, write->call->count, &cause)) {
        write->status = -1;
        *write->error = cause;
    }
}

/* Gives each member what `sent` has for it, and empties that. It fails on all members or none. */
static int exchange(collective_write *write)
{
    model_team *team = write->team;
    error_report cause;
    for (unsigned member = 0; member < team->size; member++)
        write->told[member] = write->status ? 0 : write->sent[member].size;
    if (team->operations->swap_sizes(team, write->told, write->heard, &cause) && !write->status) {
        write->status = -1;
        *write->error = cause;
    }
    for (unsigned member = 0; member < team->size && write->status == 0; member++) {
        write->status =
            buffer_reserve(&write->received[member], write->heard[member], write->error);
        write->received[member].size = write->heard[member];
    }
    if (team_agree(team, write->status, write->error))
        return write->status = -1;
    write->status = team->operations->swap_bytes(team, write->sent, write->received, write->error);
    for (unsigned member = 0; member < team->size; member++)
        write->sent[member].size = 0;
    return 0;
}

static int hear_verdicts(collective_write *write, int64_t *last_round)
{
    if (exchange(write))
        return -1;
    if (write->status == 0)
        write->status =
            team_judge(write->team, write->received, write->round_bytes, write->sent, write->error);
    if (exchange(write))
        return -1;

    int64_t negated = 0;
    memset(write->heard, 0, write->team->size * sizeof *write->heard);
    for (size_t i = 0; i < write->touched_count && write->status == 0; i++) {
        touched_object *object = write->touched[i];
        const verdict *verdicts = (const void *)write->received[object->judge].data;
        object->verdict = verdicts[write->heard[object->judge]++];
        if (object->verdict.owner != ALONE && -object->verdict.round < negated)
            negated = -object->verdict.round;
    }
    if (write->team->operations->least(write->team, &negated, write->error))
        return write->status = -1;
    *last_round = -negated;
    return 0;
}

/* A piece is an object's name, a length, and that many bytes, padded to whole words. */
static int pack_piece(const touched_object *object, byte_buffer *pieces, error_report *error)
{
    const object_name *name = name_of(object->name);
    uint64_t length = 0;
    if (buffer_append(pieces, name, name->size, error) ||
        buffer_append(pieces, &length, sizeof length, error))
        return -1;
    size_t start = pieces->size;
    if (gather_export(object->array, name->position, pieces, error))
        return -1;
    length = pieces->size - start;
    memcpy(pieces->data + start - sizeof length, &length, sizeof length);
    return buffer_append(pieces, &(uint64_t){0}, -length % sizeof length, error);
}

static int unpack_pieces(collective_write *write, const byte_buffer *pieces)
{
    for (size_t at = 0; at < pieces->size;) {
        const object_name *name = name_of(pieces->data + at);
        const touched_object *object = map_get(&write->by_name, name, name->size);
        uint64_t length = 0;
        memcpy(&length, pieces->data + at + name->size, sizeof length);
        at += name->size + sizeof length;
        if (gather_import(object->array, name->position, (byte_view){pieces->data + at, length},
                          write->error))
            return -1;
        at += length + -length % sizeof length;
    }
    return 0;
}

static int run_round(collective_write *write)
{
    const team_transfer *call = write->call;
    write_routed(write, route_object);
    for (size_t i = 0; i < write->touched_count && write->status == 0; i++) {
        const touched_object *object = write->touched[i];
        if (object->verdict.round == write->round &&
            object->verdict.owner != (int32_t)write->team->member)
            write->status = pack_piece(object, &write->sent[object->verdict.owner], write->error);
    }
    if (exchange(write))
        return -1;
    for (unsigned member = 0; member < write->team->size && write->status == 0; member++)
        write->status = unpack_pieces(write, &write->received[member]);
    for (size_t i = 0; i < call->count && write->status == 0; i++)
        write->status = gather_flush(&call->transfers[i].array, 1, write->error);
    return 0;
}

/* Shared objects have rounds from 1. The rest come last, so that no exchange waits for them. */
static int run_rounds(collective_write *write)
{
    int64_t last_round = 0;
    write_routed(write, note_object);
    if (hear_verdicts(write, &last_round))
        return -1;
    for (write->round = 1; write->round <= last_round; write->round++)
        if (run_round(write))
            return -1;
    write->round = 0;
    write_routed(write, route_object);
    return write->status;
}

static void attach_routes(collective_write *write, dataset_route *routes)
{
    const team_transfer *call = write->call;
    for (size_t i = 0, at = 0; i < call->count; i++) {
        while (call->dataset_at(call->datasets, at)->dataset->chunks != call->transfers[i].array)
            at++;
        routes[i] = (dataset_route){write, call->dataset_at(call->datasets, at)};
        call->transfers[i].route_context = &routes[i];
    }
}

int team_write(model_file *file, const team_transfer *call, error_report *error)
{
    model_team *team = file->options.team;
    byte_buffer *buffers = calloc(2 * (size_t)team->size, sizeof *buffers);
    uint64_t *sizes = calloc(2 * (size_t)team->size, sizeof *sizes);
    dataset_route *routes = calloc(call->count + 1, sizeof *routes);
    collective_write write = {.team = team,
                              .call = call,
                              .round_bytes = file->options.cache / ROUND_SHARE,
                              .error = error};
    bool is_ready = buffers && sizes && routes;
    int status = team_agree(team, is_ready ? 0 : error_no_memory(error), error);
    if (status == 0 && is_ready) {
        write.sent = buffers;
        write.received = buffers + team->size;
        write.told = sizes;
        write.heard = sizes + team->size;
        attach_routes(&write, routes);
        status = run_rounds(&write);
    }
    for (size_t i = 0; i < write.touched_count; i++)
        free(write.touched[i]);
    for (size_t i = 0; buffers && i < 2 * (size_t)team->size; i++)
        buffer_free(&buffers[i]);
    map_free(&write.by_name);
    free((void *)write.touched);
    free(routes);
    free(sizes);
    free(buffers);
    return status;
}
