// CPython keeps an interpreter's frames, and threading.local, for each thread.
#include <Python.h> // which must come first

#include "callers.h"

static const char SCRIPT[] = "import _thread\n"
                             "mine = _thread._local()\n"
                             "def descend(depth, index):\n"
                             "    if depth == 0:\n"
                             "        wait()\n"
                             "        raise KeyError(index)\n"
                             "    return descend(depth - 1, index)\n"
                             "def work(index):\n"
                             "    mine.index, thread = index, _thread.get_ident()\n"
                             "    try:\n"
                             "        descend(index, index)\n"
                             "    except KeyError as error:\n"
                             "        nap()\n"
                             "        assert error.args == (index,)\n"
                             "    assert thread == _thread.get_ident()\n"
                             "    return mine.index\n";

static PyObject *script;
static void (*how_to_wait)(void);

static PyObject *wait_without_the_lock(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    PyThreadState *state = PyEval_SaveThread();
    how_to_wait();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *nap_with_the_lock(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    go_sleep(GO_MS / 10);
    Py_RETURN_NONE;
}

static void start_python(void (*wait)(void)) {
    static PyMethodDef functions[] = {{"wait", wait_without_the_lock, METH_NOARGS, NULL},
                                      {"nap", nap_with_the_lock, METH_NOARGS, NULL},
                                      {0}};
    how_to_wait = wait;
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.site_import = false;
    assert_false(PyStatus_Exception(PyConfig_SetBytesString(&config, &config.home, PYTHON_HOME)));
    assert_false(PyStatus_Exception(Py_InitializeFromConfig(&config)));
    PyConfig_Clear(&config);

    script = PyImport_AddModule("__main__");
    assert_int_equal(PyModule_AddFunctions(script, functions), 0);
    assert_int_equal(PyRun_SimpleString(SCRIPT), 0);
    PyEval_SaveThread();
}

static void call_work(int index) {
    PyObject *result = PyObject_CallMethod(script, "work", "i", index);
    if (!result)
        PyErr_Print();
    assert_non_null(result);
    assert_int_equal(PyLong_AsLong(result), index);
    Py_DECREF(result);
}

static void work(int index) {
    PyGILState_STATE state = PyGILState_Ensure();
    call_work(index);
    PyGILState_Release(state);
}

TEST(scripts_that_wait_keep_their_frames_and_locals) {
    start_python(meet_other_callers);
    run_callers(work);
}

// No frame of Python's is on the stack during this wait, and yet its state for the thread is live.
static void wait_between_calls(int index, go_waitgroup *all) {
    PyGILState_STATE outer = PyGILState_Ensure();
    PyThreadState *state = PyEval_SaveThread();
    go_sleep(GO_MS);
    assert_ptr_equal(PyGILState_GetThisThreadState(), state);
    work(index);
    PyEval_RestoreThread(state);
    PyGILState_Release(outer);
    go_wg_done(all);
}

TEST(a_goroutine_with_its_own_thread_may_wait_between_calls) {
    start_python(wait_and_keep_thread);
    go_waitgroup all = {0};
    go_wg_add(&all, CALLERS);
    for (int i = 0; i < CALLERS; i++)
        go_with(&(go_options){.own_thread = true}, wait_between_calls, i, &all);
    go_wg_wait(&all);
}

static void map_in_processes(void) {
    PyGILState_STATE state = PyGILState_Ensure();
    assert_int_equal(PyRun_SimpleString("import multiprocessing\n"
                                        "with multiprocessing.get_context('fork').Pool(2) as pool:\n"
                                        "    assert pool.map(work, range(20)) == list(range(20))\n"),
                     0);
    PyGILState_Release(state);
}

TEST(the_children_of_multiprocessing_use_goroutines) {
    start_python(wait_and_keep_thread);
    run_in_goroutine(map_in_processes);
}

static void work_alone(void) {
    work(1);
}

TEST(a_finished_script_holds_no_thread, RUN_ONCE) {
    start_python(wait_and_keep_thread);
    assert_holds_no_thread_after(work_alone);
}
