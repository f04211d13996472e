// Locks that pass in and out of one P's private use; see src/lock/bias.h.
#include "crowd.h"

#include <string.h>

// Copying one takes long enough for a thief to arrive while the channel's lock is held.
struct parcel {
    unsigned char bytes[16 << 10];
};

enum { ROUNDS = 40, RUN = 200 };

static go_chan(struct parcel) channels[CROWD];
static atomic_long balance;

static void pass_through(go_chan(struct parcel) channel, unsigned char mark) {
    struct parcel parcel;
    memset(&parcel, mark, sizeof parcel);
    go_send(channel, parcel);
    assert_true(go_recv(channel, &parcel));
    assert_int_equal(memcmp(parcel.bytes, parcel.bytes + 1, sizeof parcel - 1), 0);
    atomic_fetch_add(&balance, mark - parcel.bytes[0]);
}

// A run on its own channel makes that private, and then it revokes whoever owns each of the others.
static void work_and_visit(int index) {
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < RUN; i++)
            pass_through(channels[index], (unsigned char)i);
        for (int other = 0; other < CROWD; other++)
            pass_through(channels[other], (unsigned char)(RUN + index));
    }
}

TEST(a_channel_stays_whole_while_its_owner_is_revoked_again_and_again) {
    for (int i = 0; i < CROWD; i++)
        channels[i] = go_chan_make(struct parcel, CROWD);
    run_crowd(work_and_visit);
    assert_int_equal(balance, 0);
    for (int i = 0; i < CROWD; i++) {
        assert_int_equal(go_len(channels[i]), 0);
        go_chan_release(channels[i]);
    }
}
