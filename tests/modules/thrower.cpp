// A library that brings a C++ runtime into a C program.
#include <exception>
#ifndef STRANGER
#include <goro.h>
#endif

// Waits while it handles an exception, and then throws that again. The result is `number` if all is well.
extern "C" int wait_in_handler(int number, void (*wait)()) {
    if (std::current_exception())
        return -1;
    try {
        try {
            throw number;
        } catch (int) {
            wait();
            throw;
        }
    } catch (int caught) {
        return caught;
    }
}
