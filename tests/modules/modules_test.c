// Which shared libraries a goroutine may change thread beneath, and what happens as they come and go.
#include "support/system.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STRANGER LIBRARIES "/libstranger1.5.so.0"
#define PLUGIN LIBRARIES "/libplugin.so"

typedef void caller(void (*function)(void));

static void *open_library(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    assert_non_null(library);
    return library;
}

static bool is_loaded(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return library && dlclose(library) == 0;
}

static caller *call_back_in(void *library) {
    return (caller *)dlsym(library, "call_back");
}

static void assert_stays_on_thread(void) {
    pid_t thread = gettid();
    try_to_change_thread();
    assert_int_equal(gettid(), thread);
}

TEST(a_library_that_includes_the_header_is_movable_and_another_is_not) {
    caller *plugin = call_back_in(open_library(PLUGIN)), *stranger = call_back_in(open_library(STRANGER));
    plugin(change_thread);
    stranger(assert_stays_on_thread);
    plugin(change_thread);
}

static caller *opaque;
static go_waitgroup barrier;
static atomic_int arrived;

static void assert_stays_beneath_opaque(void) {
    opaque(assert_stays_on_thread);
}

static void wait_at_barrier(void) {
    atomic_fetch_add(&arrived, 1);
    go_wg_wait(&barrier);
}

TEST(code_without_unwind_tables_hides_no_library_and_still_has_crowds, RUN_ONCE) {
    enum { CROWD = 1000 };
    opaque = call_back_in(open_library(LIBRARIES "/libplugin_without_tables.so"));
    call_back_in(open_library(STRANGER))(assert_stays_beneath_opaque);

    go_max_threads(20);
    go_waitgroup crowd = {};
    go_wg_add(&barrier, 1);
    for (int i = 0; i < CROWD; i++)
        go_wg_go(&crowd, opaque, wait_at_barrier);
    assert_eventually(atomic_load(&arrived) == CROWD);
    go_wg_done(&barrier);
    go_wg_wait(&crowd);
}

TEST(a_declared_library_is_movable_and_stays_loaded) {
    void *library = open_library(STRANGER);
    caller *stranger = call_back_in(library);
    stranger(assert_stays_on_thread);
    assert_int_equal(go_declare_movable("stranger"), 0);
    stranger(change_thread);
    assert_int_equal(dlclose(library), 0);
    assert_true(is_loaded(STRANGER));
}

TEST(a_library_is_declared_by_any_usual_name, RUN_ONCE) {
    assert_int_equal(go_declare_movable("stranger"), -ENOENT);
    open_library(STRANGER);
    const char *path = STRANGER, *other_path = LIBRARIES "/./libstranger1.5.so.0", *plugin = PLUGIN;
    const char *names[] = {"stranger1",           "stranger1.5", "libstranger", "libstranger1.5.so",
                           "libstranger1.5.so.0", path,          other_path};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(go_declare_movable(names[i]), 0);
    const char *others[] = {"strange", "stranger2", "stranger1.5.so.1", "lib", plugin, "/"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(go_declare_movable(others[i]), -ENOENT);
}

// The dynamic linker would put each where the last was.
TEST(a_library_that_takes_the_place_of_another_is_judged_afresh, RUN_ONCE) {
    change_thread(); // Threads and stacks that were made later could take that place first.
    for (int round = 0; round < 2; round++) {
        void *library = open_library(STRANGER);
        call_back_in(library)(assert_stays_on_thread);
        assert_int_equal(dlclose(library), 0);
        assert_false(is_loaded(STRANGER));
        library = open_library(PLUGIN);
        call_back_in(library)(change_thread);
        assert_int_equal(dlclose(library), 0);
    }
}

TEST(a_library_without_the_header_may_be_closed_beneath_its_goroutine) {
    void *library = open_library(STRANGER);
    go_waitgroup worker = {};
    go_wg_add(&barrier, 1);
    go_wg_go(&worker, call_back_in(library), wait_at_barrier);
    assert_eventually(atomic_load(&arrived) == 1);
    assert_int_equal(dlclose(library), 0);
    go_wg_done(&barrier);
    go_wg_wait(&worker);
    assert_true(is_loaded(STRANGER));
}

TEST(a_plugin_may_be_closed_while_its_goroutine_has_yet_to_return) {
    go_chan(int) result = go_chan_make(int, 0);
    go_chan(int) gate = go_chan_make(int, 0);
    void *library = open_library(PLUGIN);
    ((void (*)(go_chan(int), go_chan(int)))dlsym(library, "start_worker"))(result, gate);
    int value = 0;
    go_recv(result, &value);
    assert_int_equal(dlclose(library), 0);
    go_close(gate);
    go_recv(result, &value);
    assert_int_equal(value, 43);
    go_chan_release(result);
    go_chan_release(gate);
}

TEST(code_that_is_made_at_run_time_is_foreign, RUN_ONCE) {
#if defined(__x86_64__)
    const uint8_t code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3}; // push rax; call rdi; pop rax; ret
#else
    const uint32_t code[] = {0xf81f0ffe, 0xd63f0000, 0xf84107fe, 0xd65f03c0}; // The same, with x30 and x0.
#endif
    char *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    assert_int_equal(mprotect(page, sizeof code, PROT_READ | PROT_EXEC), 0);
    ((caller *)page)(assert_stays_on_thread);
}

typedef int thrower(int number, void (*wait)(void));

static void throw_again_and_again(thrower *wait_in_handler, int number) {
    for (int round = 0; round < 20; round++)
        assert_int_equal(wait_in_handler(number, go_yield), number);
}

// The workers have started, and run goroutines, before any C++ runtime is loaded.
static void assert_exceptions_follow(const char *const paths[], int count) {
    change_thread();
    thrower *throwers[2];
    for (int i = 0; i < count; i++) {
        throwers[i] = (thrower *)dlsym(open_library(paths[i]), "wait_in_handler");
        assert_int_equal(throwers[i](7, change_thread), 7);
    }
    go_waitgroup all = {};
    for (int number = 0; number < 32; number++)
        go_wg_go(&all, throw_again_and_again, throwers[number % count], number);
    go_wg_wait(&all);
}

static const char *const throwers[] = {LIBRARIES "/libthrower.so", LIBRARIES "/libprivate_thrower.so"};

TEST(an_exception_follows_its_goroutine_when_the_runtime_is_loaded_later) {
    assert_exceptions_follow(throwers, 1);
}

TEST(an_exception_follows_its_goroutine_when_the_runtime_is_private) {
    assert_exceptions_follow(throwers + 1, 1);
}

TEST(exceptions_of_two_runtimes_follow_their_goroutines) {
    assert_exceptions_follow(throwers, 2);
}

TEST(an_exception_follows_its_goroutine_beneath_a_declared_library) {
    thrower *wait_in_handler =
        (thrower *)dlsym(open_library(LIBRARIES "/libstrange_thrower.so"), "wait_in_handler");
    assert_int_equal(go_declare_movable("strange_thrower"), 0);
    assert_int_equal(wait_in_handler(7, change_thread), 7);
}
