// What the child of a fork does with the stacks and blocks that it inherits.
#include "fork/child.h"

#include "support/system.h"

#include <stdatomic.h>
#include <sys/syscall.h>

enum { GUARD_INSTALL = 102 }; // MADV_GUARD_INSTALL, which older headers lack

struct gathering {
    go_waitgroup gate, all;
    atomic_long arrived;
};

static void attend(struct gathering *gathering) {
    gathering->arrived++;
    go_wg_wait(&gathering->gate);
}

static void gather(struct gathering *gathering, long count) {
    go_wg_add(&gathering->gate, 1);
    for (long i = 0; i < count; i++)
        go_wg_go(&gathering->all, attend, gathering);
    assert_eventually(gathering->arrived == count);
}

static void disperse(struct gathering *gathering) {
    go_wg_done(&gathering->gate);
    go_wg_wait(&gathering->all);
}

// A daemon's parent exits, and leaves it the only owner.
TEST(the_child_gives_back_the_stacks_that_were_free, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    enum { COUNT = 2000 };
    long before = resident_bytes();
    struct gathering gathering = {0};
    gather(&gathering, COUNT);
    disperse(&gathering);
    assert_eventually(others_are_asleep());
    in_child({
        assert_ok(go_shutdown(0));
        assert_true(resident_bytes() < before + COUNT * sysconf(_SC_PAGESIZE) * 3 / 4);
    });
}

TEST(the_child_reuses_the_blocks_that_were_free, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    static go_chan(int) channels[100000];
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        channels[i] = go_chan_make(int, 0);
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        go_chan_release(channels[i]);
    in_child({
        long before = mapped_bytes();
        for (size_t i = 0; i < COUNT_OF(channels); i++)
            channels[i] = go_chan_make(int, 0);
        assert_true(mapped_bytes() - before < 2 << 20);
    });
}

// Each such guard costs two of the process's limited mappings.
TEST(the_guards_of_parent_and_child_leave_the_program_some_mappings,
     PLAIN_THREAD | RUN_ONCE | SLOW | NATIVE_ONLY) {
    enum { COUNT = 17000, USUAL_LIMIT = 65530 };
    refuse_system_call_if(SYS_madvise, 2, GUARD_INSTALL, EINVAL);
    refuse_system_call_if(SYS_process_madvise, 3, GUARD_INSTALL, EINVAL);
    struct gathering parents = {0}, childs = {0};
    gather(&parents, COUNT);
    assert_eventually(others_are_asleep());
    if (mapping_count() > USUAL_LIMIT / 2 + 1000)
        skip_test("vm.max_map_count has been raised");
    in_child({
        gather(&childs, COUNT);
        assert_in_range(mapping_count(), 1, USUAL_LIMIT * 3 / 4 + 1000);
        disperse(&childs);
    });
    disperse(&parents);
}
