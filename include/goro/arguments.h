// Walking the arguments of a call in the preprocessor, for capture_c.h. Nothing here is for direct use.
#ifndef GORO_ARGUMENTS_H
#define GORO_ARGUMENTS_H
/** @cond INTERNAL */

#include "base.h"

GORO_HIDE_EXPANSIONS

// clang-format off

// The number of commas, or 13 for too many. The lists here end with a comma, since C11 has no empty `...`.
#define GORO_COUNT(...) \
    GORO_COUNT_PICK(__VA_ARGS__, 13, 13, 13, 13, 13, 13, 13, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, )
#define GORO_COUNT_PICK(f, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, \
                        a19, a20, count, ...) count

#define GORO_IS_ONE(count) GORO_COUNT(GORO_PASTE(GORO_COMMA_IF_, count))
#define GORO_COMMA_IF_1 ,

#define GORO_NOTHING(...)
#define GORO_COMMA() ,

// GORO_WALKER(count) puts each argument between open(id, index) and close(). It hands the user's text to no
// other macro, which would lengthen every error: see types.h.
#define GORO_WALKER(count) GORO_WALK_##count
#define GORO_WALK_0(open, close, between, id, ...)
#define GORO_WALK_1(open, close, between, id, a, end) \
    open(id, 0) a close()
#define GORO_WALK_2(open, close, between, id, a, b, end) \
    open(id, 0) a close() between() open(id, 1) b close()
#define GORO_WALK_3(open, close, between, id, a, b, c, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close()
#define GORO_WALK_4(open, close, between, id, a, b, c, d, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close()
#define GORO_WALK_5(open, close, between, id, a, b, c, d, e, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close() between() open(id, 4) e close()
#define GORO_WALK_6(open, close, between, id, a, b, c, d, e, f, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close() between() open(id, 4) e close() between() open(id, 5) f close()
#define GORO_WALK_7(open, close, between, id, a, b, c, d, e, f, g, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close() between() open(id, 4) e close() between() open(id, 5) f close() between() \
    open(id, 6) g close()
#define GORO_WALK_8(open, close, between, id, a, b, c, d, e, f, g, h, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close() between() open(id, 4) e close() between() open(id, 5) f close() between() \
    open(id, 6) g close() between() open(id, 7) h close()
#define GORO_WALK_9(open, close, between, id, a, b, c, d, e, f, g, h, i, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close() between() open(id, 4) e close() between() open(id, 5) f close() between() \
    open(id, 6) g close() between() open(id, 7) h close() between() open(id, 8) i close()
#define GORO_WALK_10(open, close, between, id, a, b, c, d, e, f, g, h, i, j, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close() between() open(id, 4) e close() between() open(id, 5) f close() between() \
    open(id, 6) g close() between() open(id, 7) h close() between() open(id, 8) i close() between() \
    open(id, 9) j close()
#define GORO_WALK_11(open, close, between, id, a, b, c, d, e, f, g, h, i, j, k, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close() between() open(id, 4) e close() between() open(id, 5) f close() between() \
    open(id, 6) g close() between() open(id, 7) h close() between() open(id, 8) i close() between() \
    open(id, 9) j close() between() open(id, 10) k close()
#define GORO_WALK_12(open, close, between, id, a, b, c, d, e, f, g, h, i, j, k, l, end) \
    open(id, 0) a close() between() open(id, 1) b close() between() open(id, 2) c close() between() \
    open(id, 3) d close() between() open(id, 4) e close() between() open(id, 5) f close() between() \
    open(id, 6) g close() between() open(id, 7) h close() between() open(id, 8) i close() between() \
    open(id, 9) j close() between() open(id, 10) k close() between() open(id, 11) l close()
#define GORO_WALK_13 GORO_WALK_0

// These expand each(id, index) `count` times. GORO_LIST puts commas between, and gives `none` for 0.
#define GORO_EACH(each, id, count) GORO_EACH_##count(each, GORO_NOTHING, , id)
#define GORO_LIST(each, none, id, count) GORO_EACH_##count(each, GORO_COMMA, none, id)
#define GORO_EACH_0(each, between, none, id) none
#define GORO_EACH_1(each, between, none, id) each(id, 0)
#define GORO_EACH_2(each, between, none, id) GORO_EACH_1(each, between, none, id) between() each(id, 1)
#define GORO_EACH_3(each, between, none, id) GORO_EACH_2(each, between, none, id) between() each(id, 2)
#define GORO_EACH_4(each, between, none, id) GORO_EACH_3(each, between, none, id) between() each(id, 3)
#define GORO_EACH_5(each, between, none, id) GORO_EACH_4(each, between, none, id) between() each(id, 4)
#define GORO_EACH_6(each, between, none, id) GORO_EACH_5(each, between, none, id) between() each(id, 5)
#define GORO_EACH_7(each, between, none, id) GORO_EACH_6(each, between, none, id) between() each(id, 6)
#define GORO_EACH_8(each, between, none, id) GORO_EACH_7(each, between, none, id) between() each(id, 7)
#define GORO_EACH_9(each, between, none, id) GORO_EACH_8(each, between, none, id) between() each(id, 8)
#define GORO_EACH_10(each, between, none, id) GORO_EACH_9(each, between, none, id) between() each(id, 9)
#define GORO_EACH_11(each, between, none, id) GORO_EACH_10(each, between, none, id) between() each(id, 10)
#define GORO_EACH_12(each, between, none, id) GORO_EACH_11(each, between, none, id) between() each(id, 11)
#define GORO_EACH_13 GORO_EACH_0

// clang-format on

/** @endcond */
#endif
