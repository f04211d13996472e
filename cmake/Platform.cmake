# Sets GORO_ARCH to a folder of src/arch, or stops with the reason that this platform will not do.

include(CheckCCompilerFlag)
include(CheckCSourceCompiles)
include(CheckSymbolExists)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set(GORO_ARCH x86_64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(GORO_ARCH aarch64)
endif()

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT GORO_ARCH OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    message(FATAL_ERROR
        "goro runs on 64-bit Linux, on x86-64 and AArch64. This build is for ${CMAKE_SYSTEM_NAME} on "
        "${CMAKE_SYSTEM_PROCESSOR} with ${CMAKE_SIZEOF_VOID_P}-byte pointers. CONTRIBUTING.md says how to port it.")
endif()
set(oldest_GNU 16)
set(oldest_Clang 22)
set(oldest ${oldest_${CMAKE_C_COMPILER_ID}})
if(NOT oldest OR CMAKE_C_COMPILER_VERSION VERSION_LESS oldest)
    message(FATAL_ERROR
        "Building goro takes gcc ${oldest_GNU} or clang ${oldest_Clang}, or later. This build uses ${CMAKE_C_COMPILER}, "
        "which is ${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}. Name another with CC, in a new build folder.")
endif()

# What a program that uses goro is compiled with. The tables show whose frames a goroutine waits beneath, and
# probing keeps a large frame from stepping over a guard.
set(GORO_USAGE_FLAGS -pthread -fasynchronous-unwind-tables)
check_c_compiler_flag(-fstack-clash-protection GORO_HAVE_STACK_PROBES)
if(GORO_HAVE_STACK_PROBES)
    list(APPEND GORO_USAGE_FLAGS -fstack-clash-protection)
endif()

# musl-gcc borrows gcc's unwinder, which may link only with glibc.
check_c_source_compiles("#include <unwind.h>
    int main(void) { return _Unwind_Backtrace(0, 0); }" GORO_HAVE_UNWINDER)

check_symbol_exists(__GLIBC__ features.h GORO_HAVE_GLIBC)
