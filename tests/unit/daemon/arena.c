/* The arena, over a memfd in place of the BPF map. */
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bpf/collector.h"
#include "daemon/unwind/arena.h"
#include "tests/unit/unit.h"

#define MOST (COLLECTOR_ARENA_SIZE - ARCH_PAGE_SIZE)

static int fd;
static uint8_t bytes[COLLECTOR_ARENA_SIZE];

static void open_arena(void) {
    fd = memfd_create("arena", MFD_CLOEXEC);
    ck_assert_int_eq(ftruncate(fd, COLLECTOR_ARENA_SIZE), 0);
    arena_init(fd);
}

START_TEST(released_space_waits_for_a_whole_round) {
    struct arena_block block = arena_put(0, bytes, MOST);

    ck_assert_uint_gt(block.offset, 0);
    arena_recycle();
    arena_release(&block);
    ck_assert_uint_eq(block.size, 0);
    arena_release(&block);
    for (int round = 0; round < 2; round++) {
        ck_assert_uint_eq(arena_put(0, bytes, MOST).size, 0);
        arena_recycle();
    }
    ck_assert_uint_eq(arena_put(0, bytes, MOST).size, MOST);
    ck_assert_uint_eq(arena_put(0, bytes, MOST).size, 0);
}
END_TEST

START_TEST(blocks_keep_their_bytes_and_holes_join_up) {
    static uint8_t found[20000];
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct arena_block blocks[32] = {0};
    size_t sizes[G_N_ELEMENTS(blocks)] = {0};

    for (int step = 0; step < 500; step++) {
        int i = g_rand_int_range(random, 0, G_N_ELEMENTS(blocks));

        memset(bytes, i + 1, sizeof(found));
        ck_assert_int_eq(pread(fd, found, sizes[i], blocks[i].offset), sizes[i]);
        ck_assert(memcmp(found, bytes, sizes[i]) == 0);
        arena_release(&blocks[i]);
        sizes[i] = g_rand_int_range(random, 1, sizeof(found));
        blocks[i] = arena_put(0, bytes, sizes[i]);
        ck_assert(blocks[i].size >= sizes[i] && blocks[i].offset % sizeof(uint64_t) == 0);
        if (g_rand_boolean(random))
            arena_recycle();
    }
    for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
        arena_release(&blocks[i]);
    arena_recycle();
    arena_recycle();
    ck_assert_uint_eq(arena_put(0, bytes, MOST).size, MOST);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_arena, NULL);
    tcase_add_test(tests, released_space_waits_for_a_whole_round);
    tcase_add_loop_test(tests, blocks_keep_their_bytes_and_holes_join_up, 0, 8);
}
