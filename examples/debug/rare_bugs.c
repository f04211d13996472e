// Three bugs that an ordinary run hardly ever shows. goro-explore finds a seed for each, which then fails
// every time:
//
//     goro-explore ./rare_bugs deadlock
//     goro-explore ./rare_bugs lost-update
//     goro-explore ./rare_bugs send-on-closed
#include <goro.h>
#include <stdio.h>
#include <string.h>

struct account {
    go_mutex lock;
    int balance;
};

// Opposite transfers take the two locks in opposite orders.
static void transfer(struct account *from, struct account *to, int amount) {
    go_mutex_lock(&from->lock);
    go_mutex_lock(&to->lock);
    from->balance -= amount;
    to->balance += amount;
    go_mutex_unlock(&to->lock);
    go_mutex_unlock(&from->lock);
}

static void deadlock(void) {
    struct account first = {0}, second = {0};
    go_waitgroup transfers = {0};
    go_wg_go(&transfers, transfer, &first, &second, 10);
    go_wg_go(&transfers, transfer, &second, &first, 20);
    go_wg_wait(&transfers);
}

// Every access is under the lock, so there is no data race. But the balance may change in between.
static void deposit(struct account *account, int amount) {
    go_mutex_lock(&account->lock);
    int balance = account->balance;
    go_mutex_unlock(&account->lock);

    go_mutex_lock(&account->lock);
    account->balance = balance + amount;
    go_mutex_unlock(&account->lock);
}

static void lost_update(void) {
    struct account account = {0};
    go_waitgroup deposits = {0};
    go_wg_go(&deposits, deposit, &account, 10);
    go_wg_go(&deposits, deposit, &account, 20);
    go_wg_wait(&deposits);
    if (account.balance != 30)
        go_panic("the balance is %d, not 30", account.balance);
}

struct mailbox {
    go_mutex lock;
    bool closed;
    go_chan(int) letters;
};

// The answer is out of date as soon as the lock is released.
static void post(struct mailbox *mailbox) {
    go_mutex_lock(&mailbox->lock);
    bool closed = mailbox->closed;
    go_mutex_unlock(&mailbox->lock);
    if (!closed)
        go_send(mailbox->letters, 1);
}

static void shut(struct mailbox *mailbox) {
    go_mutex_lock(&mailbox->lock);
    mailbox->closed = true;
    go_close(mailbox->letters);
    go_mutex_unlock(&mailbox->lock);
}

static void send_on_closed(void) {
    struct mailbox mailbox = {.letters = go_chan_make(int, 1)};
    go_waitgroup both = {0};
    go_wg_go(&both, post, &mailbox);
    go_wg_go(&both, shut, &mailbox);
    go_wg_wait(&both);
    go_chan_release(mailbox.letters);
}

static int app(int argc, char **argv) {
    const char *bug = argc == 2 ? argv[1] : "";
    if (strcmp(bug, "deadlock") == 0) {
        deadlock();
    } else if (strcmp(bug, "lost-update") == 0) {
        lost_update();
    } else if (strcmp(bug, "send-on-closed") == 0) {
        send_on_closed();
    } else {
        (void)fprintf(stderr, "usage: %s deadlock | lost-update | send-on-closed\n", argv[0]);
        return 2;
    }
    puts("all went well");
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
