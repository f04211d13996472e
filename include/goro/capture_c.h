// GORO_CAPTURE for C: see capture.h. Nothing here is for direct use.
//
// Every name that an expansion declares ends in a fresh `id`, so expansions nest without shadowing. The
// choices are constants, so only one way of filling the record is compiled.
#ifndef GORO_CAPTURE_C_H
#define GORO_CAPTURE_C_H
/** @cond INTERNAL */

// Walking the arguments.

// clang-format off
#define GORO_COUNT(...) \
    GORO_COUNT_PICK(__VA_ARGS__, 13, 13, 13, 13, 13, 13, 13, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, unused)
#define GORO_COUNT_PICK(f, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, \
                        a19, a20, count, ...) count
// clang-format on

// These expand each(id, index, argument) for every argument after f; GORO_LIST puts commas between.
#define GORO_EACH(each, id, ...) GORO_WALKER(__VA_ARGS__)(each, GORO_NOTHING, , id, __VA_ARGS__)
#define GORO_LIST(each, none, id, ...) GORO_WALKER(__VA_ARGS__)(each, GORO_COMMA, none, id, __VA_ARGS__)
#define GORO_WALKER(...) GORO_PASTE(GORO_EACH_, GORO_COUNT(__VA_ARGS__))
#define GORO_NOTHING()
#define GORO_COMMA() ,
#define GORO_EACH_0(each, between, none, id, f) none
#define GORO_EACH_1(each, between, none, id, f, a) each(id, 0, a)
#define GORO_EACH_2(each, between, none, id, f, a, b) \
    GORO_EACH_1(each, between, none, id, f, a) between() each(id, 1, b)
#define GORO_EACH_3(each, between, none, id, f, a, b, c) \
    GORO_EACH_2(each, between, none, id, f, a, b) between() each(id, 2, c)
#define GORO_EACH_4(each, between, none, id, f, a, b, c, d) \
    GORO_EACH_3(each, between, none, id, f, a, b, c) between() each(id, 3, d)
#define GORO_EACH_5(each, between, none, id, f, a, b, c, d, e) \
    GORO_EACH_4(each, between, none, id, f, a, b, c, d) between() each(id, 4, e)
#define GORO_EACH_6(each, between, none, id, f, a, b, c, d, e, g) \
    GORO_EACH_5(each, between, none, id, f, a, b, c, d, e) between() each(id, 5, g)
#define GORO_EACH_7(each, between, none, id, f, a, b, c, d, e, g, h) \
    GORO_EACH_6(each, between, none, id, f, a, b, c, d, e, g) between() each(id, 6, h)
#define GORO_EACH_8(each, between, none, id, f, a, b, c, d, e, g, h, i) \
    GORO_EACH_7(each, between, none, id, f, a, b, c, d, e, g, h) between() each(id, 7, i)
#define GORO_EACH_9(each, between, none, id, f, a, b, c, d, e, g, h, i, j) \
    GORO_EACH_8(each, between, none, id, f, a, b, c, d, e, g, h, i) between() each(id, 8, j)
#define GORO_EACH_10(each, between, none, id, f, a, b, c, d, e, g, h, i, j, k) \
    GORO_EACH_9(each, between, none, id, f, a, b, c, d, e, g, h, i, j) between() each(id, 9, k)
#define GORO_EACH_11(each, between, none, id, f, a, b, c, d, e, g, h, i, j, k, l) \
    GORO_EACH_10(each, between, none, id, f, a, b, c, d, e, g, h, i, j, k) between() each(id, 10, l)
#define GORO_EACH_12(each, between, none, id, f, a, b, c, d, e, g, h, i, j, k, l, m) \
    GORO_EACH_11(each, between, none, id, f, a, b, c, d, e, g, h, i, j, k, l) between() each(id, 11, m)
#define GORO_EACH_13(each, between, none, id, ...) none

// Asking about types.

#define GORO_SAME(a, b) __builtin_types_compatible_p(a, b)
#define GORO_HAS_TYPE(x, type) GORO_SAME(__typeof__(x), type)
#define GORO_CHOOSE __builtin_choose_expr
#define GORO_UNLESS_VOID(x) GORO_CHOOSE(GORO_HAS_TYPE(x, void), 0, x)

#define GORO_IS_INTEGER(x) (__builtin_classify_type(x) >= 1 && __builtin_classify_type(x) <= 4)
#define GORO_IS_POINTER(x) (__builtin_classify_type(x) == 5)
#define GORO_IS_STRUCT(x) (__builtin_classify_type(x) == 12 || __builtin_classify_type(x) == 13)
#define GORO_IS_WORD(x) ((GORO_IS_INTEGER(x) || GORO_IS_POINTER(x)) && sizeof(__typeof__(x)) <= 8)

#if defined(__FLT64X_MAX__) && !defined(__clang__)
#define GORO_IS_LONG_DOUBLE(type) (GORO_SAME(type, long double) || GORO_SAME(type, _Float64x))
#else
#define GORO_IS_LONG_DOUBLE(type) GORO_SAME(type, long double)
#endif

// Checking and evaluating the call.

#define GORO_FUNCTION(id) goro_function_##id
#define GORO_ARGUMENT(id, index) goro_argument_##index##_##id
#define GORO_WRITTEN(id, index, x) x
#define GORO_EVALUATED(id, index, x) GORO_ARGUMENT(id, index)

// Something that is no function gives way to one, so that its mistake is reported once.
#define GORO_CALLEE(id, f) GORO_CHOOSE(GORO_NAME(id, callable), f, (goro_function)0)
#define GORO_HEAD(f, ...) (f)

#define GORO_EVALUATE(id, index, x) __extension__ __auto_type GORO_ARGUMENT(id, index) = GORO_WHOLE(x);
#define GORO_AND_SMALL(id, index, x) &&sizeof(__typeof__(GORO_ARGUMENT(id, index))) <= 16

#define GORO_RESULT_VALUE(id) (*GORO_CHOOSE(GORO_SAME(GORO_RESULT(id), void), (int *)0, (GORO_RESULT(id) *)0))
#define GORO_INT_RESULT(type) _Static_assert(GORO_SAME(type, int), GORO_NOT_INT)

// Choosing the record's form.

// C cannot name a function's parameter types, but it can test a guess. A transparent union in the guess
// matches each of its members, any of which takes the argument's bits as they are.
typedef union __attribute__((__transparent_union__)) {
    int plain;
    unsigned positive;
} goro_any_int;
typedef union __attribute__((__transparent_union__)) {
    long plain;
    unsigned long positive;
    long long longer;
    unsigned long long longer_positive;
} goro_any_long;
typedef union __attribute__((__transparent_union__)) {
    char *text;
    const char *constant_text;
    void *plain;
    const void *constant;
} goro_any_pointer;

#define GORO_GUESS(each, id, ...) \
    GORO_HAS_TYPE(*GORO_FUNCTION(id), GORO_RESULT(id)(GORO_LIST(each, void, id, __VA_ARGS__)))
#define GORO_AS_WRITTEN(id, index, x) __typeof__(GORO_ARGUMENT(id, index))
#define GORO_AS_ALIKE(id, index, x) \
    GORO_LOOSEN(GORO_ARGUMENT(id, index), GORO_IS_INT, goro_any_int, GORO_IS_TEXT)
#define GORO_AS_LONG(id, index, x) \
    GORO_LOOSEN(GORO_ARGUMENT(id, index), GORO_IS_INTEGER, goro_any_long, GORO_IS_TEXT)
#define GORO_AS_UNTYPED(id, index, x) \
    GORO_LOOSEN(GORO_ARGUMENT(id, index), GORO_IS_INT, goro_any_int, GORO_IS_POINTER)
#define GORO_IS_INT(x) GORO_HAS_TYPE(x, int)
#define GORO_IS_TEXT(x) GORO_HAS_TYPE(x, char *)
#define GORO_LOOSEN(x, is_number, any_number, is_pointer)  \
    __typeof__(GORO_CHOOSE(is_number(x), *(any_number *)0, \
                           GORO_CHOOSE(is_pointer(x), *(goro_any_pointer *)0, x)))

#define GORO_AND_WORD(id, index, x) &&GORO_IS_WORD(GORO_ARGUMENT(id, index))
#define GORO_AND_POINTER(id, index, x) &&GORO_IS_POINTER(GORO_ARGUMENT(id, index))

// The most stack that an argument can take. A number may be converted to a complex long double.
#define GORO_PLUS_STACK(id, index, x)                                              \
    +(16 << !(GORO_NAME(id, exact) || GORO_IS_POINTER(GORO_ARGUMENT(id, index)) || \
              GORO_IS_STRUCT(GORO_ARGUMENT(id, index))))

// Filling the record.

#define GORO_STORE(id, index, x) \
    GORO_RECORD(id)[2 + index] = (uint64_t)GORO_CHOOSE(GORO_NAME(id, direct), GORO_ARGUMENT(id, index), 0);

// The stub returns and writes memory, whatever f's attributes promise, and the compiler must know that.
#ifdef __clang__
#include <setjmp.h>

// clang cannot take noreturn off a type, so the stub then leaves by longjmp. Of two overloads that match
// equally, the one with enable_if wins.
#define GORO_CALL_STUB(id, f, arguments)                                                         \
    typedef __typeof__(*GORO_FUNCTION(id)) GORO_NAME(id, type);                                  \
    typedef GORO_NAME(id, type) GORO_NAME(id, noreturn_type) __attribute__((__noreturn__));      \
    char GORO_NAME(id, probe)(GORO_NAME(id, noreturn_type) **)                                   \
        __attribute__((__overloadable__, __enable_if__(1, "")));                                 \
    long GORO_NAME(id, probe)(GORO_NAME(id, type) **) __attribute__((__overloadable__));         \
    enum { GORO_NAME(id, jumps) = sizeof GORO_NAME(id, probe)((GORO_NAME(id, type) **)0) == 1 }; \
    jmp_buf GORO_NAME(id, resume)[GORO_NAME(id, jumps)];                                         \
    if (!GORO_CHOOSE(GORO_NAME(id, jumps), setjmp(*GORO_NAME(id, resume)), 0))                   \
        ((GORO_NAME(id, type) *)go_call_capture(                                                 \
            GORO_RECORD(id), GORO_NAME(id, jumps) ? GORO_NAME(id, resume) : NULL)) arguments;
#define GORO_QUIET_COMPILER     \
    GORO_IGNORE("-Wgcc-compat") \
    GORO_IGNORE("-Wzero-length-array") GORO_IGNORE("-Wsentinel") GORO_IGNORE("-Wunreachable-code")
#else
// gcc keeps noreturn and const as qualifiers on what a pointer points to, but not on a function's name.
#define GORO_CALL_STUB(id, f, arguments)                                                                  \
    typedef __typeof__(*GORO_CHOOSE(GORO_HAS_TYPE(f, __typeof__(*GORO_FUNCTION(id))), (__typeof__(f) *)0, \
                                    GORO_FUNCTION(id))) GORO_NAME(id, type);                              \
    _Static_assert(                                                                                       \
        GORO_NAME(id, direct) || !(GORO_SAME(GORO_NAME(id, type) *, volatile GORO_NAME(id, type) *) ||    \
                                   GORO_SAME(GORO_NAME(id, type) *, const GORO_NAME(id, type) *)),        \
        "goro: the pointer is marked noreturn or const; name the function, or use a plain pointer");      \
    ((GORO_NAME(id, type) *)go_call_capture(GORO_RECORD(id), NULL)) arguments;
#define GORO_QUIET_COMPILER GORO_IGNORE("-Wpedantic") GORO_IGNORE("-Wformat=")
#endif

// The call was checked as it was written. The copies have lost what made, say, a 0 a null pointer.
#define GORO_QUIET_BEGIN                                                                                \
    _Pragma("GCC diagnostic push") GORO_IGNORE("-Wint-conversion")                                      \
        GORO_IGNORE("-Wincompatible-pointer-types") GORO_IGNORE("-Wpointer-sign")                       \
            GORO_IGNORE("-Wconversion") GORO_IGNORE("-Wsign-conversion") GORO_IGNORE("-Wunused-result") \
                GORO_IGNORE("-Wformat-security") GORO_IGNORE("-Wformat-nonliteral") GORO_QUIET_COMPILER

#define GORO_CAPTURE(id, ...)                                                                              \
    enum {                                                                                                 \
        GORO_NAME(id, callable) = GORO_IS_POINTER(GORO_UNLESS_VOID(GORO_HEAD(__VA_ARGS__, unused))),       \
        GORO_NAME(id, count) = GORO_COUNT(__VA_ARGS__)                                                     \
    };                                                                                                     \
    _Static_assert(GORO_NAME(id, callable), GORO_NOT_A_FUNCTION);                                          \
    _Static_assert(GORO_NAME(id, count) <= 12, GORO_TOO_MANY);                                             \
    GORO_STRICT_BEGIN                                                                                      \
    typedef __typeof__(GORO_CALLEE(id, GORO_HEAD(__VA_ARGS__, unused))(                                    \
        GORO_LIST(GORO_WRITTEN, , id, __VA_ARGS__))) GORO_RESULT(id);                                      \
    GORO_DIAGNOSTICS_END                                                                                   \
    _Static_assert(!GORO_IS_STRUCT(GORO_RESULT_VALUE(id)) && sizeof GORO_RESULT_VALUE(id) <= 16,           \
                   GORO_STRUCT_RESULT);                                                                    \
    __extension__ __auto_type GORO_FUNCTION(id) = GORO_CALLEE(id, GORO_HEAD(__VA_ARGS__, unused));         \
    GORO_EACH(GORO_EVALUATE, id, __VA_ARGS__) /* goro: a literal with a comma needs parentheses */         \
    _Static_assert(1 GORO_EACH(GORO_AND_SMALL, id, __VA_ARGS__), GORO_LARGE_ARGUMENT);                     \
    __extension__ enum {                                                                                   \
        GORO_NAME(id, exact) = GORO_GUESS(GORO_AS_WRITTEN, id, __VA_ARGS__),                               \
        GORO_NAME(id, known) = GORO_NAME(id, exact) | GORO_GUESS(GORO_AS_ALIKE, id, __VA_ARGS__) |         \
                               GORO_GUESS(GORO_AS_LONG, id, __VA_ARGS__) |                                 \
                               GORO_GUESS(GORO_AS_UNTYPED, id, __VA_ARGS__),                               \
        GORO_NAME(id, x87) = GORO_IS_LONG_DOUBLE(GORO_RESULT(id)),                                         \
        GORO_NAME(id, few) = GORO_NAME(id, count) <= GORO_CALL_REGISTERS && !GORO_NAME(id, x87),           \
        GORO_NAME(id, direct) =                                                                            \
            !!GORO_NAME(id, few) && !!GORO_NAME(id, known) GORO_EACH(GORO_AND_WORD, id, __VA_ARGS__),      \
        GORO_NAME(id, words) =                                                                             \
            GORO_NAME(id, direct) | (!!GORO_NAME(id, few) GORO_EACH(GORO_AND_POINTER, id, __VA_ARGS__)),   \
        GORO_NAME(id, size) = GORO_NAME(id, words)                                                         \
                                  ? GORO_CALL_WORDS_SIZE(GORO_NAME(id, count))                             \
                                  : GORO_CALL_FULL_SIZE(0 GORO_EACH(GORO_PLUS_STACK, id, __VA_ARGS__))     \
    };                                                                                                     \
    uint64_t GORO_RECORD(id)[GORO_NAME(id, size) / 8];                                                     \
    goro_call_begin(GORO_RECORD(id), (goro_function)GORO_FUNCTION(id), GORO_NAME(id, size),                \
                    !GORO_NAME(id, words), GORO_NAME(id, x87));                                            \
    GORO_QUIET_BEGIN                                                                                       \
    if (GORO_NAME(id, direct)) {                                                                           \
        GORO_EACH(GORO_STORE, id, __VA_ARGS__)                                                             \
    } else {                                                                                               \
        GORO_CALL_STUB(id, GORO_HEAD(__VA_ARGS__, unused), (GORO_LIST(GORO_EVALUATED, , id, __VA_ARGS__))) \
    }                                                                                                      \
    GORO_DIAGNOSTICS_END(void) 0

/** @endcond */
#endif
