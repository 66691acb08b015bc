/* The copy kernels and byte masks, against loops that take one byte at a time. */
#include "common/buffer.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/kernel/kernel.h"
#include "testing.h"

#include <float.h>
#include <math.h>
#include <string.h>

static uint64_t random_state = 1;

/* Of exactly this size, so that a sanitizer sees any access past it. */
static uint8_t *random_bytes(size_t size)
{
    uint8_t *bytes = test_malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_next(&random_state);
    return bytes;
}

static void move_slowly(const kernel_work *work, size_t i, uint8_t *destination)
{
    const uint8_t *from =
        work->from.data + (work->from.index ? work->from.index[i] : i) * work->from.step;
    uint8_t *to = destination + (work->to.index ? work->to.index[i] : i) * work->to.step;
    float narrow;
    double wide;
    if (work->action == KERNEL_WIDEN) {
        memcpy(&narrow, from, sizeof narrow);
        memcpy(to, &(double){narrow}, sizeof wide);
    } else if (work->action == KERNEL_NARROW) {
        memcpy(&wide, from, sizeof wide);
        narrow = wide > FLT_MAX ? INFINITY : wide < -FLT_MAX ? -INFINITY : (float)wide;
        memcpy(to, &narrow, sizeof narrow);
    } else {
        for (size_t at = 0; at < work->size; at++)
            to[at] = from[work->action == KERNEL_SWAP ? work->size - 1 - at : at];
    }
}

/* Steps count items. `listed` has a bit for each side that goes by an index. */
static void check_kernel(kernel_action action, size_t from_size, size_t to_size, size_t count,
                         size_t from_step, size_t to_step, unsigned listed)
{
    uint32_t index[1100];
    for (size_t i = 0; i < count; i++)
        index[i] = (uint32_t)(count - 1 - i);
    size_t to_bytes = ((count - 1) * to_step + 1) * to_size + 1;
    uint8_t *from = random_bytes(((count - 1) * from_step + 1) * from_size + 1);
    uint8_t *results[] = {random_bytes(to_bytes), test_malloc(to_bytes), test_malloc(to_bytes),
                          test_malloc(to_bytes)};
    for (size_t i = 1; i < COUNT_OF(results); i++)
        memcpy(results[i], results[0], to_bytes);
    kernel_work work = {action,
                        from_size,
                        count,
                        {from + 1, from_step * from_size, listed & 1 ? index : NULL},
                        {results[1] + 1, to_step * to_size, listed & 2 ? index : NULL}};
    for (size_t i = 0; i < count; i++)
        move_slowly(&work, i, results[0] + 1);
    kernel_run_portable(&work);
    work.to.data = results[2] + 1;
    kernel_run(&work);
    assert_memory_equal(results[1], results[0], to_bytes);
    assert_memory_equal(results[2], results[1], to_bytes);
    work.to.data = results[3] + 1;
    kernel_stream(&work);
    kernel_end_streaming();
    assert_memory_equal(results[3], results[1], to_bytes);
    for (size_t i = 0; i < COUNT_OF(results); i++)
        test_free(results[i]);
    test_free(from);
}

static void check_layouts(kernel_action action, size_t from_size, size_t to_size)
{
    static const size_t counts[] = {1, 7, 31, 32, 33, 64, 65, 127, 1100};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        for (size_t from_step = 0; from_step <= 4; from_step++)
            for (size_t to_step = 1; to_step <= 2; to_step++)
                for (unsigned listed = 0; listed < 4; listed++)
                    check_kernel(action, from_size, to_size, counts[i], from_step, to_step, listed);
}

static void copies_move_every_size_in_every_layout(void **state)
{
    for (size_t size = 1; size <= 17; size++)
        check_layouts(KERNEL_COPY, size, size);
}

static void swaps_reverse_each_item(void **state)
{
    for (size_t size = 2; size <= 8; size *= 2)
        check_layouts(KERNEL_SWAP, size, size);
}

static void floats_widen_and_narrow(void **state)
{
    check_layouts(KERNEL_WIDEN, sizeof(float), sizeof(double));
    check_layouts(KERNEL_NARROW, sizeof(double), sizeof(float));
}

static void a_double_just_past_the_largest_float_becomes_infinite(void **state)
{
    const double edges[] = {FLT_MAX, nextafter(FLT_MAX, DBL_MAX), -nextafter(FLT_MAX, DBL_MAX)};
    const float expected[] = {FLT_MAX, INFINITY, -INFINITY};
    double wide[99];
    float narrow[99];
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        wide[i] = edges[i % 3];
    kernel_run(&(kernel_work){KERNEL_NARROW,
                              0,
                              COUNT_OF(wide),
                              {(uint8_t *)wide, sizeof *wide, NULL},
                              {(uint8_t *)narrow, sizeof *narrow, NULL}});
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        assert_true(narrow[i] == expected[i % 3]);
}

static void check_mask(size_t size)
{
    uint8_t *mask = test_calloc(1, mask_size(size));
    bool *written = test_calloc(size, sizeof *written);
    for (uint64_t writes = random_below(&random_state, 9); writes > 0; writes--) {
        size_t offset = random_below(&random_state, size);
        size_t length = 1 + random_below(&random_state, size - offset) / (1 + writes % 2 * 20);
        mask_set(mask, offset, length);
        memset(written + offset, true, length);
    }
    for (size_t offset = 0, gap = 0; offset < size; offset++) {
        while (gap < offset || (gap < size && written[gap]))
            gap++;
        assert_int_equal(mask_find_gap(mask, offset, size), gap);
    }
    for (int wanted = 0; wanted < 2; wanted++) {
        uint8_t *from = random_bytes(size);
        uint8_t *to = test_calloc(size, 1);
        mask_blend(to, from, mask, size, wanted);
        for (size_t i = 0; i < size; i++)
            assert_int_equal(to[i], written[i] == wanted ? from[i] : 0);
        test_free(from);
        test_free(to);
    }
    test_free(mask);
    test_free(written);
}

static void a_mask_knows_each_byte_that_was_written(void **state)
{
    for (size_t size = 1; size < 600; size++)
        check_mask(size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_move_every_size_in_every_layout),
        cmocka_unit_test(swaps_reverse_each_item),
        cmocka_unit_test(floats_widen_and_narrow),
        cmocka_unit_test(a_double_just_past_the_largest_float_becomes_infinite),
        cmocka_unit_test(a_mask_knows_each_byte_that_was_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
