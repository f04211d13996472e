// Mistakes that must not compile. Each block is one test; the regular expression beside it must match the
// first error, and all that is printed must fit a screen. With no block chosen the file compiles, as C and as
// C++.
#include <goro.h>

#include <stdlib.h>

struct pair {
    int first, second;
};

struct large {
    char bytes[17];
};

struct huge {
    char bytes[65537];
};

void none(void);
void number(long n);
void numbers(int count, ...);
void worker(go_chan(int) jobs);
void takes_pair(struct pair pair);
void takes_large(struct large large);
struct pair gives_pair(void);
int task(void);

#define TEN(x) x, x, x, x, x, x, x, x, x, x

void mistakes(go_chan(int) ints, go_chan(double) doubles, go_chan(struct large) larges,
              go_chan(struct pair) pairs, go_chan(void *) pointers, go_group *group, go_fd *fd, go_ctx *ctx,
              go_timer *timer) {
    int i = 0;
    long wide = 0;
    go_waitgroup wg = {0};
    go_mutex mutex = {0};
    struct pair pair = {0, 0};
    void *pointer = NULL;
    struct large large = {{0}};

    // Each #ifdef must stay on one line.
    // clang-format off
#ifdef called_function // C C++: pass the function and then its arguments
    go(task());
#endif
#ifdef missing_argument // C C++: too few arguments|no match
    go(number);
#endif
#ifdef extra_argument // C C++: too many arguments|no match
    go(none, 1);
#endif
#ifdef thirteen_arguments // C C++: more than 12 arguments
    go(numbers, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13);
#endif
#ifdef wrong_channel_argument // C C++: incompatible pointer type|no match
    go(worker, doubles);
#endif
#ifdef integer_for_pointer // C C++: pointer from integer|integer to pointer|no match
    go(worker, i);
#endif
#ifdef pointer_for_integer // C C++: integer from pointer|pointer to integer|no match|invalid conversion
    go_defer(number, &i);
#endif
#ifdef large_argument // C C++: larger than 16 bytes. pass a pointer
    go(takes_large, large);
#endif
#ifdef struct_result // C C++: returns a struct
    go(gives_pair);
#endif
#ifdef group_without_int // C C++: must return int
    go_group_go(group, none);
#endif
#ifdef goto_past_defer // C C++: jump
    goto end;
    go_defer(none);
end:;
#endif
#ifdef case_past_defer // C C++: jump
    switch (i) {
    case 0:;
        go_defer(none);
    default:;
    }
#endif
#ifdef defer_as_body // C C++: go_defer_needs_braces
    if (i)
        go_defer(none);
#endif
#ifdef options_with_bare_comma // C: literal.with.a.comma
    go_with(&(go_options){.name = "name", .stack_size = 1}, none);
#endif
#ifdef argument_with_bare_comma // C: literal.with.a.comma
    go(takes_pair, (struct pair){1, 2});
#endif
#ifdef address_of_channel // C C++: pass the go_chan.T. itself
    go_range (value, &ints) {
    }
#endif
#ifdef send_wrong_pointer // C C++: integer from pointer|pointer to integer|invalid conversion|cannot initialize
    go_send(ints, &i);
#endif
#ifdef send_scalar_as_struct // C C++: invalid initializer|incompatible type|cannot convert|no viable conversion
    go_send(pairs, 1);
#endif
#ifdef receive_wrong_pointer // C C++: a go_chan.T. needs a T
    go_recv(ints, &wide);
#endif
#ifdef close_address_of_channel // C C++: pass the go_chan.T. itself
    go_close(&ints);
#endif
#ifdef release_of_another_object // C C++: pass the go_chan.T. itself
    go_chan_release(group);
#endif
#ifdef receive_without_address // C: a go_chan.T. needs a T
    go_recv(ints, i);
#endif
#ifdef receive_pointer_without_address // C C++: a go_chan.T. needs a T
    go_recv(pointers, pointer);
#endif
#ifdef select_wrong_pointer // C C++: a go_chan.T. needs a T
    go_select(go_on_recv(doubles, &i));
#endif
#ifdef select_wrong_ok // C: must point to a bool
    go_select(go_on_recv(ints, &i, &wide));
#endif
#ifdef select_large_value // C C++: use go_on_send_ptr
    go_select(go_on_send(larges, large));
#endif
#ifdef select_borrows_wrong_type // C C++: a go_chan.T. needs a T|static_cast
    go_select(go_on_send_ptr(larges, &i));
#endif
#ifdef huge_element // C C++: larger than 64 KiB
    go_chan_release(go_chan_make(struct huge, 1));
#endif
#ifdef pointer_as_index // C C++: invalid operands
    go_at(large.bytes, 17, &i) = 0;
#endif
#ifdef called_void_function // C: pass the function and then its arguments
    go_defer(go_close(ints));
#endif
#ifdef missing_wait_group // C: pass the function and then its arguments
    go_wg_go(none);
#endif
#ifdef function_before_duration // C C++: pass the function and then its arguments
    go_after_func(none, GO_MS);
#endif
#ifdef misspelt_function // C C++: undeclared|not declared
    go(numbr, 1);
#endif
#ifdef misspelt_argument // C C++: undeclared|not declared
    go(worker, intss);
#endif
#ifdef misspelt_deferred_argument // C C++: undeclared|not declared
    go_defer(worker, intss);
#endif
#ifdef struct_for_integer // C C++: incompatible type|no match
    go(number, pair);
#endif
#ifdef designated_argument_with_bare_comma // C: literal.with.a.comma
    go_wg_go(&wg, takes_pair, (struct pair){.second = 1, .first = 2});
#endif
#ifdef deferred_argument_with_bare_comma // C: literal.with.a.comma
    go_defer(takes_pair, (struct pair){1, 2});
#endif
#ifdef defer_as_loop_body // C C++: go_defer_needs_braces
    while (i)
        go_defer(number, 1);
#endif
#ifdef mutex_as_wait_group // C C++: incompatible pointer|cannot convert|no matching|cannot initialize
    go_wg_go(&mutex, none);
#endif
#ifdef address_of_group // C C++: incompatible pointer|cannot convert|no matching|cannot initialize
    go_group_go(&group, task);
#endif
#ifdef deferred_release_of_descriptor // C C++: go_fd_release
    go_defer(go_chan_release, fd);
#endif
#ifdef deferred_close_of_address // C C++: pass the go_chan.T. itself
    go_defer(&go_close, &ints);
#endif
#ifdef started_length_of_struct // C C++: pass the go_chan.T. itself
    go(go_len, &pair);
#endif
#ifdef counted_capacity_of_address // C C++: pass the go_chan.T. itself
    go_wg_go(&wg, go_cap, &fd);
#endif
#ifdef timed_close_of_context // C C++: pass the go_chan.T. itself
    go_after_func(GO_MS, go_close, ctx);
#endif
#ifdef release_as_drop // C C++: address of an element
    go_chan_release(go_chan_make_with(go_chan(int), 1, go_chan_release));
#endif
#ifdef drop_of_another_type // C C++: incompatible|invalid conversion|no matching
    go_chan_release(go_chan_make_with(go_fd *, 1, go_fd_release));
#endif
#ifdef pointer_as_capacity // C C++: invalid operands|static_cast
    ints = go_chan_make(int, &i);
#endif
#ifdef retain_of_context // C C++: pass the go_chan.T. itself
    go_chan_retain(ctx);
#endif
#ifdef send_on_descriptor // C C++: pass the go_chan.T. itself
    go_send(fd, 1);
#endif
#ifdef value_before_channel // C C++: pass the go_chan.T. itself
    go_send(1, ints);
#endif
#ifdef context_before_channel // C C++: pass the go_chan.T. itself|cannot convert|no matching
    go_send_ctx(ctx, ints, 1);
#endif
#ifdef channel_as_context // C C++: incompatible pointer|cannot convert|no matching|cannot initialize
    go_recv_ctx(ints, doubles, &i);
#endif
#ifdef send_misspelt_channel // C C++: undeclared|not declared
    go_send(intss, 1);
#endif
#ifdef send_misspelt_value // C C++: undeclared|not declared
    go_send(ints, widee);
#endif
#ifdef receive_misspelt_channel // C C++: undeclared|not declared
    go_recv(intss, &i);
#endif
#ifdef receive_misspelt_value // C C++: undeclared|not declared
    go_recv(pairs, &pairr);
#endif
#ifdef range_misspelt_channel // C C++: undeclared|not declared
    go_range (value, intss) {
    }
#endif
#ifdef select_misspelt_channel // C C++: undeclared|not declared
    go_select(go_on_send(intss, 1), go_on_default());
#endif
#ifdef select_misspelt_value // C C++: undeclared|not declared
    go_select(go_on_recv(pairs, &pairr), go_on_default());
#endif
#ifdef select_duration_last // C C++: go_select.takes.only
    go_select(go_on_recv(ints, &i), GO_MS);
#endif
#ifdef select_duration_first // C C++: go_select.takes.only
    go_select(GO_MS, go_on_recv(ints, &i));
#endif
#ifdef select_zero // C C++: go_select.takes.only
    go_select(0);
#endif
#ifdef select_channel // C C++: go_select.takes.only
    go_select(go_on_default(), ints, go_on_default());
#endif
#ifdef select_plain_receive // C C++: go_select.takes.only
    go_select(go_on_default(), go_recv(ints, &i));
#endif
#ifdef select_duration_after_many // C C++: go_select.takes.only|using type .go_case
    go_case c = go_on_default();
    go_select(TEN(c), TEN(c), TEN(c), TEN(c), GO_MS);
#endif
#ifdef select_missing_pointer // C: or NULL to drop
    go_select(go_on_recv(ints));
#endif
#ifdef select_extra_pointer // C C++: too many arguments
    go_select(go_on_recv(ints, &i, NULL, &i));
#endif
#ifdef select_done_of_channel // C C++: go_on_done takes a context|cannot convert|no matching
    go_select(go_on_done(go_ctx_done(ctx)));
#endif
#ifdef select_timer_as_timeout // C C++: integer from pointer|pointer to integer|invalid conversion|no matching
    go_select(go_on_timeout(timer));
#endif
#ifdef select_duration_as_deadline // C: not a duration
    go_select(go_on_deadline(5 * GO_SECOND));
#endif
#ifdef capturing_lambda // C++: the lambda captures
    go([&] { i++; });
#endif
#ifdef reference_parameter // C++: a parameter is a reference
    go([](int &) {}, i);
#endif
#ifdef element_with_destructor // C++: must be trivially copyable
    struct owner {
        ~owner() {}
    };
    go_chan_release(go_chan_make(owner, 1));
#endif
}
