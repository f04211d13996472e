// Lua keeps nothing for each thread, but goro cannot know that until it is told.
#include "callers.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

static int wait_keeping_thread(lua_State *lua) {
    (void)lua;
    wait_and_keep_thread();
    return 0;
}

static int wait_for_others(lua_State *lua) {
    (void)lua;
    meet_other_callers();
    return 0;
}

// Lua's errors and coroutines jump across the frames that waited.
static void run_script(int index) {
    static const char SCRIPT[] = "local index, meet = ...\n"
                                 "local next_value = coroutine.wrap(function()\n"
                                 "    wait() coroutine.yield(index) wait() coroutine.yield(100)\n"
                                 "end)\n"
                                 "local first = next_value()\n"
                                 "local ok, thrown = pcall(function() meet() error({next_value()}) end)\n"
                                 "return first + thrown[1]\n";
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_register(lua, "wait", wait_keeping_thread);
    assert_int_equal(luaL_loadstring(lua, SCRIPT), LUA_OK);
    lua_pushinteger(lua, index);
    lua_pushcfunction(lua, index < CALLERS ? wait_for_others : wait_keeping_thread);
    assert_int_equal(lua_pcall(lua, 2, 1, 0), LUA_OK);
    assert_int_equal(lua_tointeger(lua, -1), index + 100);
    lua_close(lua);
}

TEST(a_script_that_waits_keeps_its_thread) {
    run_callers(run_script);
}

static void run_script_alone(void) {
    run_script(CALLERS);
}

TEST(a_finished_script_holds_no_thread, RUN_ONCE) {
    assert_holds_no_thread_after(run_script_alone);
}

enum { SCRIPTS = 100000 };

// To save memory the scripts share one interpreter, which each gives up while it waits.
static struct {
    go_mutex lock;
    lua_State *lua;
    go_waitgroup absent, gate;
    long sum;
} shared;

static int wait_at_gate(lua_State *lua) {
    (void)lua;
    go_mutex_unlock(&shared.lock);
    go_wg_done(&shared.absent);
    go_wg_wait(&shared.gate);
    go_mutex_lock(&shared.lock);
    return 0;
}

static void run_shared_script(int index) {
    go_mutex_lock(&shared.lock);
    lua_State *lua = lua_newthread(shared.lua);
    luaL_ref(shared.lua, LUA_REGISTRYINDEX);
    lua_getglobal(lua, "double_later");
    lua_pushinteger(lua, index);
    assert_int_equal(lua_pcall(lua, 1, 1, 0), LUA_OK);
    shared.sum += lua_tointeger(lua, -1);
    go_mutex_unlock(&shared.lock);
}

TEST(a_hundred_thousand_scripts_wait_on_few_threads_once_lua_is_declared_movable, RUN_ONCE) {
    assert_int_equal(go_declare_movable("lua5.4"), 0);
    shared.lua = luaL_newstate();
    lua_register(shared.lua, "wait", wait_at_gate);
    assert_false(luaL_dostring(shared.lua, "function double_later(n) wait() return 2 * n end"));

    go_waitgroup scripts = {0};
    go_wg_add(&shared.absent, SCRIPTS);
    go_wg_add(&shared.gate, 1);
    for (int i = 0; i < SCRIPTS; i++)
        go_wg_go(&scripts, run_shared_script, i);
    go_wg_wait(&shared.absent);
    assert_in_range(thread_count(), 1, 50);
    go_wg_done(&shared.gate);
    go_wg_wait(&scripts);
    assert_int_equal(shared.sum, SCRIPTS * (SCRIPTS - 1L));
    lua_close(shared.lua);
}
