// The reference workloads that Boost.Fiber can express, at its defaults: one thread, round robin.
// It has no select, no contexts and no preemption.
#include "harness/harness.h"

#include <boost/fiber/all.hpp>

#include <chrono>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <vector>

namespace {

namespace fibers = boost::fibers;
using Unbuffered = fibers::unbuffered_channel<int64_t>;
using Buffered = fibers::buffered_channel<int64_t>; // holds one less than its size, a power of two

template <typename Body> void together(long count, Body body) {
    std::vector<fibers::fiber> members;
    members.reserve(count);
    for (long i = 0; i < count; i++)
        members.emplace_back(body, i);
    for (auto &member : members)
        member.join();
}

// A fiber gets its stack when it is made, so `spawn` and `tree` run each at once. Queued, they would
// need a million stacks.
template <typename... Arguments> void run_now(Arguments... arguments) {
    fibers::fiber(fibers::launch::dispatch, arguments...).detach();
}

int64_t spawn(long n) {
    std::vector<int32_t> out(n);
    for (long i = 0; i < n; i++)
        run_now([&out, i] { out[i] = static_cast<int32_t>(i & 7); });
    int64_t sum = 0;
    for (int32_t v : out)
        sum += v;
    return sum;
}

void node(Buffered *up, int64_t first, int64_t size) {
    if (size < 10) {
        up->push(first);
        return;
    }
    Buffered down(16);
    for (int64_t i = 0; i < 10; i++)
        run_now(node, &down, first + i * (size / 10), size / 10);
    int64_t sum = 0;
    for (int i = 0; i < 10; i++)
        sum += down.value_pop();
    up->push(sum);
}

int64_t tree(long n) {
    Buffered up(2);
    run_now(node, &up, int64_t{0}, int64_t{n});
    return up.value_pop();
}

int64_t park(long n) {
    fibers::barrier gate(n);
    together(n, [&](long) { gate.wait(); });
    return n;
}

int64_t yield(long n) {
    together(100, [n](long) {
        for (long i = 0; i < n / 100; i++)
            boost::this_fiber::yield();
    });
    return n;
}

int64_t pingpong(long n) {
    Unbuffered ping, pong;
    fibers::fiber partner([&] {
        for (int64_t v : ping)
            pong.push(v + 1);
    });
    int64_t v = 0;
    for (long i = 0; i < n; i++) {
        ping.push(v);
        v = pong.value_pop();
    }
    ping.close();
    partner.join();
    return v;
}

int64_t ring(long n) {
    constexpr long size = 503;
    std::vector<Unbuffered> links(size);
    int64_t holder = 0;
    fibers::fiber starter([&] { links[0].push(n); });
    together(size, [&](long i) {
        for (int64_t v : links[i]) {
            if (v == 0) {
                holder = i;
                break;
            }
            links[(i + 1) % size].push(v - 1);
        }
        links[(i + 1) % size].close();
    });
    starter.join();
    return holder;
}

template <long sides> int64_t queue(long n) {
    Buffered channel(128);
    fibers::fiber producers([&] {
        together(sides, [&](long) {
            for (long i = 0; i < n / sides; i++)
                channel.push(i);
        });
        channel.close();
    });
    int64_t total = 0;
    together(sides, [&](long) {
        for (int64_t v : channel)
            total += v;
    });
    producers.join();
    return total;
}

// As in Go, the filters are still running when the program ends.
int64_t sieve(long n) {
    static std::deque<Unbuffered> channels(1);
    fibers::fiber([out = &channels.back()] {
        for (int64_t i = 2;; i++)
            out->push(i);
    }).detach();
    int64_t prime = 0;
    for (long i = 0; i < n; i++) {
        Unbuffered *in = &channels.back(), *out = &channels.emplace_back();
        prime = in->value_pop();
        fibers::fiber([in, out, prime] {
            for (int64_t v : *in)
                if (v % prime != 0)
                    out->push(v);
        }).detach();
    }
    return prime;
}

int64_t mutex(long n) {
    fibers::mutex mu;
    int64_t count = 0;
    together(8, [&](long) {
        for (long i = 0; i < n / 8; i++) {
            const std::lock_guard<fibers::mutex> held(mu);
            count++;
        }
    });
    return count;
}

int64_t timeout(long n) {
    int64_t total = 0;
    together(100, [&](long) {
        Unbuffered channel;
        fibers::fiber sender([&] {
            for (long i = 0; i < n / 100; i++)
                channel.push(1);
        });
        for (long i = 0; i < n / 100; i++) {
            int64_t v = 0;
            channel.pop_wait_for(v, std::chrono::seconds(1));
            total += v;
        }
        channel.close();
        sender.join();
    });
    return total;
}

int64_t sleepers(long n) {
    together(20000, [n](long k) {
        for (long i = 0; i < n / 20000; i++)
            boost::this_fiber::sleep_for(std::chrono::microseconds(100 + (k * 7 + i * 13) % 400));
    });
    return n;
}

int64_t pool(long n) {
    Buffered jobs(64), results(64);
    fibers::fiber source([&] {
        for (long i = 1; i <= n; i++)
            jobs.push(i);
        jobs.close();
    });
    fibers::fiber workers([&] {
        together(8, [&](long) {
            for (int64_t job : jobs)
                results.push(static_cast<int64_t>(work(job, 600)));
        });
        results.close();
    });
    int64_t sum = 0;
    for (int64_t result : results)
        sum += result & 0xff;
    source.join();
    workers.join();
    return sum;
}

const workload workloads[] = {
    TIMED("spawn", 1000000, spawn),       TIMED("tree", 1000000, tree),
    TIMED("park", 200000, park),          TIMED("yield", 4000000, yield),
    TIMED("pingpong", 2000000, pingpong), TIMED("ring", 4000000, ring),
    TIMED("buffered", 8000000, queue<1>), TIMED("mpmc", 8000000, queue<8>),
    TIMED("sieve", 2000, sieve),          TIMED("mutex", 16000000, mutex),
    TIMED("timeout", 1000000, timeout),   TIMED("sleep", 1000000, sleepers),
    TIMED("pool", 400000, pool),
};

} // namespace

int main(int argc, char **argv) {
    // A normal exit would wait for detached fibers.
    std::_Exit(run_workload(workloads, LENGTH(workloads), argc, argv));
}
