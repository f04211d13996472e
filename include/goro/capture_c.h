// GORO_CAPTURE for C: see capture.h. Nothing here is for direct use.
//
// A name that an expansion declares round the user's text ends in a fresh `id`, so expansions nest. The
// choices are constants, so only one way of filling the record is compiled.
#ifndef GORO_CAPTURE_C_H
#define GORO_CAPTURE_C_H
/** @cond INTERNAL */

#include "arguments.h"
#include "types.h"

#ifdef __clang__
#include <setjmp.h>
#endif

GORO_HIDE_EXPANSIONS

#if defined(__FLT64X_MAX__) && !defined(__clang__)
#define GORO_IS_LONG_DOUBLE(type) (GORO_SAME(type, long double) || GORO_SAME(type, _Float64x))
#else
#define GORO_IS_LONG_DOUBLE(type) GORO_SAME(type, long double)
#endif

// Checking and evaluating the call.

#define GORO_FUNCTION(id) goro_function_##id
#define GORO_ARGUMENT(id, index) goro_argument_##index##_##id
#define GORO_TYPE(id, index) goro_type_##index##_##id
#define GORO_CLASS_OF(id, index) goro_class_##index##_##id

// clang-format off

// What stands in for something that is no function, or has too many arguments, so that the mistake is
// reported once.
GORO_DIAGNOSTICS_BEGIN GORO_IGNORE("-Wstrict-prototypes")
typedef int (*goro_any_function)();
GORO_DIAGNOSTICS_END

// The preprocessor cuts a compound literal at its commas. So an argument is followed by `, name:`, where
// `name` has the advice. Outside braces that is part of an expression which changes nothing. Between them it
// reads as a field's name, which is the first error.
typedef struct { char unused; } goro_a_literal_with_a_comma_needs_parentheses;
enum { goro_put_parentheses_round_a_literal_with_a_comma };

// These go round an argument to give its value. The comma drops qualifiers and lets a bit-field through.
#define GORO_VALUE_BEGIN ((void)0, _Generic(0, default:
#define GORO_VALUE_END , goro_a_literal_with_a_comma_needs_parentheses: 0))
#define GORO_EVALUATE(id, index) __extension__ __auto_type GORO_ARGUMENT(id, index) = GORO_VALUE_BEGIN
#define GORO_EVALUATE_END() GORO_VALUE_END;

// GORO_BLOCK(args..., ) and GORO_END_BLOCK go round a statement expression that uses the arguments one by
// one. GORO_IF_WHOLE(first, rest...) and GORO_END_IF_WHOLE go round a macro whose `first` may be a literal.
#ifdef __clang__
#define GORO_BLOCK(...) __extension__({
#define GORO_END_BLOCK })

// After a cut literal, clang would make nothing of the rest of the file, so it stops there. Its error does
// not have the name, but quotes a line that has the advice.
#define GORO_STOP_AT_CUT_LITERAL GORO_DIAGNOSTICS_BEGIN GORO_PRAGMA(clang diagnostic fatal "-Wgnu-designator")
#define GORO_IF_WHOLE(first, ...)                                 \
    GORO_BLOCK()                                                  \
    GORO_STOP_AT_CUT_LITERAL                                      \
    (void)(__typeof__(GORO_VALUE_BEGIN first GORO_VALUE_END) *)0; \
    GORO_DIAGNOSTICS_END
#else
// gcc skips the block unless `0 ? 0 ? a, name : 0, b, name : 0` is sound. A cut literal swallows a colon.
#define GORO_BLOCK(...) GORO_COUNTED_BLOCK(GORO_COUNT(__VA_ARGS__), __VA_ARGS__)
#define GORO_COUNTED_BLOCK(count, ...)                                                             \
    __extension__({                                                                                \
        GORO_DIAGNOSTICS_BEGIN GORO_IGNORE("-Wunused-value")                                       \
        GORO_IF_SOUND(GORO_EACH(GORO_QUESTION, , count)                                            \
                      GORO_WALKER(count)(GORO_NOTHING, GORO_COLON, GORO_ZERO, , __VA_ARGS__) 0) ({ \
            GORO_DIAGNOSTICS_END
#define GORO_END_BLOCK }) GORO_END_IF_SOUND; })
#define GORO_QUESTION(id, index) 0 ?
#define GORO_COLON() , goro_put_parentheses_round_a_literal_with_a_comma:
#define GORO_ZERO() 0,

#define GORO_STOP_AT_CUT_LITERAL GORO_DIAGNOSTICS_BEGIN
#define GORO_IF_WHOLE(...) GORO_BLOCK(__VA_ARGS__, )
#endif
#define GORO_END_IF_WHOLE ; GORO_END_BLOCK

// clang-format on

// An argument with an error still gets a type, so the constants that follow add no errors of their own.
#define GORO_CLASSIFY(id, index)                                       \
    typedef __typeof__(GORO_ARGUMENT(id, index)) GORO_TYPE(id, index); \
    enum { GORO_CLASS_OF(id, index) = __builtin_classify_type(*(GORO_TYPE(id, index) *)0) };
#define GORO_OR_LARGE(id, index) || sizeof(GORO_TYPE(id, index)) > 16
#define GORO_IS_LARGE_RESULT(T) (GORO_IS_STRUCT(GORO_CLASS(T)) || sizeof GORO_SAMPLE(T) > 16)

#define GORO_INT_RESULT(type) _Static_assert(GORO_SAME(type, int), GORO_NOT_INT)

// Declares `goro_fits`, which is 0 if f, spelt `text`, takes a channel as a void * and is given some other
// pointer. Only a call with one argument pays for the test.
#define GORO_TEST_HANDLE(id, text, count) GORO_PASTE(GORO_TEST_HANDLE_, GORO_IS_ONE(count))(id, text)
#define GORO_TEST_HANDLE_0(id, text) enum { goro_fits = 1 };
#define GORO_TEST_HANDLE_1(id, text)                                                             \
    __extension__ enum { goro_checks = GORO_TAKES_CHANNEL(text) & GORO_IS_POINTER(id, 0) };      \
    typedef __typeof__(GORO_CHOOSE(goro_checks, *(GORO_TYPE(id, 0) *)0, (void *)0)) goro_handle; \
    GORO_TEST_CHANNEL(goro_handle)                                                               \
    enum { goro_fits = goro_is_channel | GORO_IS_UNTYPED(goro_handle) };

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

#define GORO_GUESS(each, id, count) \
    GORO_HAS_TYPE(*GORO_FUNCTION(id), GORO_RESULT(id)(GORO_LIST(each, void, id, count)))
#define GORO_AS_ALIKE(id, index) GORO_LOOSEN(id, index, GORO_IS_INT, goro_any_int, GORO_IS_TEXT)
#define GORO_AS_LONG(id, index) GORO_LOOSEN(id, index, GORO_IS_NUMBER, goro_any_long, GORO_IS_TEXT)
#define GORO_AS_UNTYPED(id, index) GORO_LOOSEN(id, index, GORO_IS_INT, goro_any_int, GORO_IS_POINTER)
#define GORO_IS_INT(id, index) GORO_SAME(GORO_TYPE(id, index), int)
#define GORO_IS_TEXT(id, index) GORO_SAME(GORO_TYPE(id, index), char *)
#define GORO_IS_NUMBER(id, index) GORO_IS_INTEGER(GORO_CLASS_OF(id, index))
#define GORO_IS_POINTER(id, index) (GORO_CLASS_OF(id, index) == GORO_CLASS_POINTER)
#define GORO_LOOSEN(id, index, is_number, any_number, is_pointer) \
    __typeof__(GORO_CHOOSE(                                       \
        is_number(id, index), *(any_number *)0,                   \
        GORO_CHOOSE(is_pointer(id, index), *(goro_any_pointer *)0, GORO_ARGUMENT(id, index))))

#define GORO_AND_WORD(id, index) \
    &(GORO_IS_NUMBER(id, index) | GORO_IS_POINTER(id, index)) & (sizeof(GORO_TYPE(id, index)) <= 8)
#define GORO_AND_POINTER(id, index) &GORO_IS_POINTER(id, index)

// The most stack that an argument can take. A number may be converted to a complex long double.
#define GORO_PLUS_STACK(id, index) \
    +(16 << !(GORO_NAME(id, exact) | GORO_IS_POINTER(id, index) | GORO_IS_STRUCT(GORO_CLASS_OF(id, index))))

// Filling the record.

#define GORO_STORE(id, index) \
    GORO_RECORD(id)[2 + index] = (uint64_t)GORO_CHOOSE(GORO_NAME(id, direct), GORO_ARGUMENT(id, index), 0);

// The stub returns and writes memory, whatever f's attributes promise, and the compiler must know that.
#ifdef __clang__
// clang cannot take noreturn off a type, so the stub then leaves by longjmp. Of two overloads that match
// equally, the one with enable_if wins. The sizes hide the call if the one that was written had an error.
#define GORO_CALL_STUB(id, arguments)                                                            \
    typedef __typeof__(*GORO_FUNCTION(id)) GORO_NAME(id, type);                                  \
    typedef GORO_NAME(id, type) GORO_NAME(id, noreturn_type) __attribute__((__noreturn__));      \
    char GORO_NAME(id, probe)(GORO_NAME(id, noreturn_type) **)                                   \
        __attribute__((__overloadable__, __enable_if__(1, "")));                                 \
    long GORO_NAME(id, probe)(GORO_NAME(id, type) **) __attribute__((__overloadable__));         \
    enum { GORO_NAME(id, jumps) = sizeof GORO_NAME(id, probe)((GORO_NAME(id, type) **)0) == 1 }; \
    jmp_buf GORO_NAME(id, resume)[GORO_NAME(id, jumps)];                                         \
    if (!GORO_CHOOSE(GORO_NAME(id, jumps), setjmp(*GORO_NAME(id, resume)), 0))                   \
        GORO_CHOOSE(sizeof(GORO_RESULT(id) *) + sizeof GORO_FUNCTION(id),                        \
                    (GORO_NAME(id, type) *)go_call_capture(                                      \
                        GORO_RECORD(id), GORO_NAME(id, jumps) ? GORO_NAME(id, resume) : NULL),   \
                    0)                                                                           \
    arguments;
#define GORO_QUIET_COMPILER             \
    GORO_IGNORE("-Wgcc-compat")         \
    GORO_IGNORE("-Wignored-attributes") \
    GORO_IGNORE("-Wzero-length-array") GORO_IGNORE("-Wsentinel") GORO_IGNORE("-Wunreachable-code")
#else
// gcc keeps noreturn and const as qualifiers on what a pointer points to, but not on a function's name.
#define GORO_CALL_STUB(id, arguments)                                                                   \
    typedef __typeof__(*GORO_CHOOSE(GORO_SAME(GORO_NAME(id, given), __typeof__(*GORO_FUNCTION(id))),    \
                                    (GORO_NAME(id, given) *)0, GORO_FUNCTION(id))) GORO_NAME(id, type); \
    _Static_assert(                                                                                     \
        GORO_NAME(id, direct) || !(GORO_SAME(GORO_NAME(id, type) *, volatile GORO_NAME(id, type) *) ||  \
                                   GORO_SAME(GORO_NAME(id, type) *, const GORO_NAME(id, type) *)),      \
        "goro: the pointer is marked noreturn or const; name the function, or use a plain pointer");    \
    ((GORO_NAME(id, type) *)go_call_capture(GORO_RECORD(id), NULL)) arguments;
#define GORO_QUIET_COMPILER GORO_IGNORE("-Wpedantic") GORO_IGNORE("-Wformat=")
#endif

// The call was checked as it was written. The copies have lost what made, say, a 0 a null pointer.
#define GORO_QUIET_BEGIN                                                                               \
    GORO_DIAGNOSTICS_BEGIN GORO_IGNORE("-Wint-conversion") GORO_IGNORE("-Wincompatible-pointer-types") \
        GORO_IGNORE("-Wpointer-sign") GORO_IGNORE("-Wconversion") GORO_IGNORE("-Wsign-conversion")     \
            GORO_IGNORE("-Wunused-result") GORO_IGNORE("-Wformat-security")                            \
                GORO_IGNORE("-Wformat-nonliteral") GORO_QUIET_COMPILER

#define GORO_FILL(id, count)                                                                                 \
    __extension__ enum {                                                                                     \
        GORO_NAME(id, exact) = GORO_GUESS(GORO_TYPE, id, count),                                             \
        GORO_NAME(id, known) = GORO_NAME(id, exact) | GORO_GUESS(GORO_AS_ALIKE, id, count) |                 \
                               GORO_GUESS(GORO_AS_LONG, id, count) | GORO_GUESS(GORO_AS_UNTYPED, id, count), \
        GORO_NAME(id, x87) = GORO_IS_LONG_DOUBLE(GORO_RESULT(id)),                                           \
        GORO_NAME(id, few) = (count <= GORO_CALL_REGISTERS) & !GORO_NAME(id, x87),                           \
        GORO_NAME(id, direct) =                                                                              \
            GORO_NAME(id, few) & GORO_NAME(id, known) GORO_EACH(GORO_AND_WORD, id, count),                   \
        GORO_NAME(id, words) =                                                                               \
            GORO_NAME(id, direct) | (GORO_NAME(id, few) GORO_EACH(GORO_AND_POINTER, id, count)),             \
        GORO_NAME(id, size) = GORO_NAME(id, words)                                                           \
                                  ? GORO_CALL_WORDS_SIZE(count)                                              \
                                  : GORO_CALL_FULL_SIZE(0 GORO_EACH(GORO_PLUS_STACK, id, count))             \
    };                                                                                                       \
    uint64_t GORO_RECORD(id)[GORO_NAME(id, size) / 8];                                                       \
    goro_call_begin(GORO_RECORD(id), (goro_function)GORO_FUNCTION(id), GORO_NAME(id, size),                  \
                    !GORO_NAME(id, words), GORO_NAME(id, x87));                                              \
    GORO_QUIET_BEGIN                                                                                         \
    if (GORO_NAME(id, direct)) {                                                                             \
        GORO_EACH(GORO_STORE, id, count)                                                                     \
    } else {                                                                                                 \
        GORO_CALL_STUB(id, (GORO_LIST(GORO_ARGUMENT, , id, count)))                                          \
    }                                                                                                        \
    GORO_DIAGNOSTICS_END

#define GORO_USE_BEGIN(id, ...) GORO_BLOCK(__VA_ARGS__)
#define GORO_USE_END(id, use, leading)                         \
    GORO_STRICT_BEGIN use(GORO_SPREAD leading, GORO_CALL(id)); \
    GORO_DIAGNOSTICS_END GORO_END_BLOCK

#define GORO_APPLY(use, leading, ...)                                                             \
    GORO_COUNTER_BEGIN GORO_CAPTURE(__COUNTER__, GORO_COUNT(__VA_ARGS__), GORO_USE, use, leading, \
                                    __VA_ARGS__ GORO_IF_EMPTY(__VA_ARGS__), ) GORO_COUNTER_END
#define GORO_APPLY_INT(use, leading, ...)                                                             \
    GORO_COUNTER_BEGIN GORO_CAPTURE(__COUNTER__, GORO_COUNT(__VA_ARGS__), GORO_USE_INT, use, leading, \
                                    __VA_ARGS__ GORO_IF_EMPTY(__VA_ARGS__), ) GORO_COUNTER_END
#define GORO_APPLY_LATER(use, ...)                                                             \
    GORO_COUNTER_BEGIN GORO_CAPTURE(__COUNTER__, GORO_COUNT(__VA_ARGS__), GORO_DEFER, use, (), \
                                    __VA_ARGS__ GORO_IF_EMPTY(__VA_ARGS__), ) GORO_COUNTER_END

// The call is checked as it was written, since the copies of its arguments are no longer constants.
// clang-format off
#define GORO_CAPTURE(id, count, form, use, leading, f, ...)                                            \
    form##_BEGIN(id, f, __VA_ARGS__)                                                                   \
    typedef __typeof__(f) GORO_NAME(id, given);                                                        \
    enum {                                                                                             \
        GORO_NAME(id, is_function) = GORO_CLASS(GORO_NAME(id, given)) == GORO_CLASS_POINTER,           \
        GORO_NAME(id, callable) = GORO_NAME(id, is_function) & (count <= 12)                           \
    };                                                                                                 \
    _Static_assert(!!(GORO_NAME(id, is_function) | GORO_IS_FAULTY(f)), GORO_NOT_A_FUNCTION);           \
    _Static_assert(!(count > 12), GORO_TOO_MANY);                                                      \
    __extension__ __auto_type GORO_FUNCTION(id) =                                                      \
        GORO_CHOOSE(GORO_NAME(id, callable), f, (goro_any_function)0);                                 \
    GORO_STOP_AT_CUT_LITERAL                                                                           \
    GORO_WALKER(count)(GORO_EVALUATE,                                                                  \
        GORO_EVALUATE_END, /* goro: a literal with a comma needs parentheses, as in ((point){1, 2}) */ \
        GORO_NOTHING, id, __VA_ARGS__)                                                                 \
    GORO_DIAGNOSTICS_END                                                                               \
    GORO_EACH(GORO_CLASSIFY, id, count)                                                                \
    GORO_STRICT_BEGIN                                                                                  \
    typedef __typeof__(GORO_CHOOSE(GORO_NAME(id, callable), f, (goro_any_function)0)(                  \
        GORO_WALKER(count)(GORO_NOTHING, GORO_NOTHING, GORO_COMMA, id, __VA_ARGS__))) GORO_RESULT(id); \
    {                                                                                                  \
        GORO_TEST_HANDLE(id, #f, count)                                                                \
        _Static_assert(goro_fits, GORO_OTHER_OBJECT);                                                  \
    }                                                                                                  \
    GORO_DIAGNOSTICS_END                                                                               \
    _Static_assert(!GORO_IS_LARGE_RESULT(GORO_RESULT(id)), GORO_STRUCT_RESULT);                        \
    _Static_assert(!(0 GORO_EACH(GORO_OR_LARGE, id, count)), GORO_LARGE_ARGUMENT);                     \
    GORO_FILL(id, count)                                                                               \
    form##_END(id, use, leading)
// clang-format on

/** @endcond */
#endif
