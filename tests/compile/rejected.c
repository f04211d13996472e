// Mistakes that must not compile. Each block is one test; the regular expression beside it must match an
// error. With no block chosen the file compiles, as C and as C++.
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

void mistakes(go_chan(int) ints, go_chan(double) doubles, go_chan(struct large) larges,
              go_chan(struct pair) pairs, go_chan(void *) pointers, go_group *group) {
    int i = 0;
    long wide = 0;
    void *pointer = NULL;
    struct large large = {{0}};

    // Each #ifdef must stay on one line.
    // clang-format off
#ifdef called_function // C: pass the function and then its arguments
    go(number(1));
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
#ifdef defer_as_body // C: expected expression
    if (i)
        go_defer(none);
#endif
#ifdef options_with_bare_comma // C: expected.*a literal with a comma needs parentheses
    go_with(&(go_options){.name = "name", .stack_size = 1}, none);
#endif
#ifdef argument_with_bare_comma // C: expected.*a literal with a comma needs parentheses
    go(takes_pair, (struct pair){1, 2});
#endif
#ifdef address_of_channel // C C++: (not a|as a) function.*pass the go_chan.T. itself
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
#ifdef close_address_of_channel // C C++: (not a|as a) function.*pass the go_chan.T. itself|goro: pass the go_chan.T. itself
    go_close(&ints);
#endif
#ifdef release_of_another_object // C C++: (undefined|incomplete) type.*pass the go_chan.T. itself|goro: pass the go_chan.T. itself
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
