/* The pool as it is shipped. The other tests get one that shares no blocks. */
#include "tests/unit/support.h"

#undef POOL_SHARED_BLOCK
#include "pam_gres/base/pool.c" /* NOLINT(bugprone-suspicious-include) */

#define SIZES 1500

TEST(allocations_are_zeroed_aligned_and_apart)
{
    struct pool pool = {0};
    unsigned char *all[SIZES];

    /* The second time, the pool has been freed. */
    for (int use = 0; use < 2; use++) {
        for (size_t size = 0; size < SIZES; size++) {
            all[size] = pool_alloc(&pool, size, 1);
            assert_non_null(all[size]);
            assert_int_equal((uintptr_t)all[size] % _Alignof(max_align_t), 0);
            EACH (byte, all[size], size)
                assert_int_equal(*byte, 0);
            memset(all[size], (int)(size % 255 + 1), size);
        }
        for (size_t size = 0; size < SIZES; size++)
            EACH (byte, all[size], size)
                assert_int_equal(*byte, size % 255 + 1);
        pool_free(&pool);
    }
}

TEST(a_size_that_overflows_is_refused)
{
    struct pool pool = {0};

    assert_null(pool_alloc(&pool, SIZE_MAX, 1));
    assert_null(pool_alloc(&pool, SIZE_MAX / 2 + 2, 2));
    assert_non_null(pool_alloc(&pool, 1, 1));
    pool_free(&pool);
}
