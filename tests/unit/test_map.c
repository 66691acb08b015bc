#include "common/map.h"

#include "testing.h"

#include <stdio.h>

enum {
    KEY_COUNT = 500
};

static void agrees_with_a_plain_array_under_random_changes(void **state)
{
    uint64_t keys[KEY_COUNT];
    bool present[KEY_COUNT] = {false};
    hash_map map = {0};
    error_report error;
    uint64_t seed = 1;
    size_t count = 0;

    for (size_t i = 0; i < KEY_COUNT; i++)
        keys[i] = random_next(&seed);
    for (int step = 0; step < 50000; step++) {
        size_t at = random_below(&seed, KEY_COUNT);
        void *expected = present[at] ? &keys[at] : NULL;
        assert_ptr_equal(map_get(&map, &keys[at], sizeof keys[at]), expected);
        count -= present[at];
        present[at] = random_below(&seed, 2);
        count += present[at];
        if (present[at])
            assert_int_equal(map_put(&map, &keys[at], sizeof keys[at], &keys[at], &error), 0);
        else
            assert_ptr_equal(map_remove(&map, &keys[at], sizeof keys[at]), expected);
    }

    assert_int_equal(map.count, count);
    for (size_t cursor = 0; map_next(&map, &cursor);)
        count--;
    assert_int_equal(count, 0);
    map_free(&map);
}

/* 4,096 random keys fill about 2,590 of as many slots. */
static void similar_keys_spread_over_the_low_bits(void **state)
{
    enum {
        COUNT = 4096
    };
    for (int pattern = 0; pattern < 4; pattern++) {
        bool is_taken[COUNT] = {false};
        size_t taken = 0;
        for (uint64_t i = 0; i < COUNT; i++) {
            uint64_t positions[][2] = {{i / 64, i % 64}, {i << 52, 0}};
            char name[32];
            int length =
                snprintf(name, sizeof name, pattern == 2 ? "v%d" : "%d/temperature", (int)i);
            uint64_t hash = pattern < 2 ? hash_bytes(positions[pattern], sizeof positions[0])
                                        : hash_bytes(name, (size_t)length);
            taken += !is_taken[hash % COUNT];
            is_taken[hash % COUNT] = true;
        }
        assert_in_range(taken, 2450, COUNT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_plain_array_under_random_changes),
        cmocka_unit_test(similar_keys_spread_over_the_low_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
