// GORO_CAPTURE for C++: see capture.h. Nothing here is for direct use.
#ifndef GORO_CAPTURE_CXX_H
#define GORO_CAPTURE_CXX_H
/** @cond INTERNAL */

#include "types.h"

GORO_HIDE_EXPANSIONS

extern "C++" {
#include <type_traits>
#include <utility>

namespace goro_detail {

template <class T>
constexpr bool is_word =
    (std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T>) && sizeof(T) <= 8;

template <class T> constexpr bool check_argument() {
    static_assert(!std::is_reference_v<T>, "goro: a parameter is a reference; take a pointer");
    static_assert(std::is_reference_v<T> ||
                      (std::is_trivially_copyable_v<T> && std::is_trivially_copy_constructible_v<T>),
                  "goro: an argument is not trivially copyable; pass a pointer to it");
    static_assert(std::is_reference_v<T> || sizeof(T) <= 16, GORO_LARGE_ARGUMENT);
    return true;
}

// A filled record for a call to a function of type Stub.
template <class Result, class Stub, class... Arguments> struct record {
    static_assert(sizeof...(Arguments) <= 12, GORO_TOO_MANY);
    static_assert(!std::is_class_v<Result> && !std::is_union_v<Result> &&
                      sizeof(std::conditional_t < std::is_void_v<Result> || std::is_reference_v<Result>, char,
                             Result >) <= 16,
                  GORO_STRUCT_RESULT);
    static_assert((check_argument<Arguments>() && ...));

    using result = Result;
    static constexpr bool long_double = std::is_same_v<Result, long double>;
    static constexpr bool direct =
        !long_double && sizeof...(Arguments) <= GORO_CALL_REGISTERS && (is_word<Arguments> && ...);
    static constexpr uint32_t size =
        direct ? GORO_CALL_WORDS_SIZE(sizeof...(Arguments)) : GORO_CALL_FULL_SIZE(16 * sizeof...(Arguments));

    uint64_t words[size / 8];

    explicit record(goro_function function, Arguments... arguments) {
        goro_call_begin(words, function, size, !direct, long_double);
        if constexpr (direct) {
            [[maybe_unused]] uint64_t *word = words + 2;
            // NOLINTNEXTLINE(bugprone-signed-char-misuse): the ABI wants the sign extended.
            ((*word++ = (uint64_t)arguments), ...);
        } else {
            reinterpret_cast<Stub *>(go_call_capture(words, nullptr))(arguments...);
        }
    }
};

// Its call operator has f's parameters, so arguments convert as they would in a call to f.
template <class Result, class... Parameters> struct binder {
    goro_function function;
    auto operator()(Parameters... arguments) const {
        return record<Result, Result(Parameters...), Parameters...>(function, arguments...);
    }
};

template <class Result, class... Parameters> struct variadic_binder {
    goro_function function;
    template <class... Rest> auto operator()(Parameters... arguments, Rest... rest) const {
        return record<Result, Result(Parameters..., ...), Parameters..., Rest...>(function, arguments...,
                                                                                  rest...);
    }
};

// For a function that takes a channel as a void *.
template <class Result> struct channel_binder : binder<Result, void *> {
    using binder<Result, void *>::operator();
    template <class T> auto operator()(T *pointer) const {
        return binder<Result, void *>::operator()(handle(pointer));
    }
};

template <bool TakesChannel, class Result, class... Parameters> auto bind(Result (*function)(Parameters...)) {
    binder<Result, Parameters...> bound{reinterpret_cast<goro_function>(function)};
    if constexpr (TakesChannel)
        return channel_binder<Result>{bound};
    else
        return bound;
}

template <bool, class Result, class... Parameters>
variadic_binder<Result, Parameters...> bind(Result (*function)(Parameters..., ...)) {
    return {reinterpret_cast<goro_function>(function)};
}

template <class Callable, class = void> constexpr bool is_plain_function = false;
template <class Callable>
constexpr bool
    is_plain_function<Callable, std::enable_if_t<std::is_pointer_v<decltype(+std::declval<Callable>())>>> =
        true;

template <class Callable> auto function_pointer(Callable callable) {
    static_assert(std::is_class_v<Callable> || is_plain_function<Callable>, GORO_NOT_A_FUNCTION);
    static_assert(!std::is_class_v<Callable> || is_plain_function<Callable>,
                  "goro: the lambda captures or is generic; pass what it needs as arguments");
    if constexpr (is_plain_function<Callable>)
        return +callable;
    else
        return goro_function{};
}

} // namespace goro_detail
}

#define GORO_INT_RESULT(type) static_assert(std::is_same_v<type, int>, GORO_NOT_INT)

#define GORO_APPLY(use, leading, ...) \
    GORO_COUNTER_BEGIN GORO_CAPTURE(__COUNTER__, GORO_USE, use, leading, __VA_ARGS__) GORO_COUNTER_END
#define GORO_APPLY_INT(use, leading, ...) \
    GORO_COUNTER_BEGIN GORO_CAPTURE(__COUNTER__, GORO_USE_INT, use, leading, __VA_ARGS__) GORO_COUNTER_END
#define GORO_APPLY_LATER(use, ...) \
    GORO_COUNTER_BEGIN GORO_CAPTURE(__COUNTER__, GORO_DEFER, use, (), __VA_ARGS__) GORO_COUNTER_END

// clang-format off
#define GORO_IF_WHOLE(...)
#define GORO_END_IF_WHOLE
#define GORO_USE_BEGIN(id, f) __extension__({
#define GORO_USE_END(id, use, leading) use(GORO_SPREAD leading, GORO_CALL(id)); })

// The pointer has no initialiser, which a jump past go_defer would add to its error.
#define GORO_CAPTURE(id, form, use, leading, f, ...)                                              \
    form##_BEGIN(id, f)                                                                           \
    const auto GORO_NAME(id, filled) =                                                            \
        goro_detail::bind<GORO_TAKES_CHANNEL(#f)>(goro_detail::function_pointer(f))(__VA_ARGS__); \
    using GORO_RESULT(id) [[maybe_unused]] = typename decltype(GORO_NAME(id, filled))::result;    \
    const uint64_t *GORO_RECORD(id);                                                              \
    GORO_RECORD(id) = GORO_NAME(id, filled).words;                                                \
    form##_END(id, use, leading)
// clang-format on

/** @endcond */
#endif
