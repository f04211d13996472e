# The benchmarks. run.py builds the targets that it needs, bench_PROGRAM, and runs bench/PROGRAM.

# Without this, some linkers write a path that beats LD_LIBRARY_PATH, and a copy that `run.py --save` has made would
# load the newer library.
add_link_options(LINKER:--enable-new-dtags)

add_library(bench_harness STATIC harness/harness.c)
target_include_directories(bench_harness PUBLIC .)

function(add_benchmark program)
    cmake_parse_arguments(PARSE_ARGV 1 arg "EXCLUDE_FROM_ALL" "" "SOURCES;LIBRARIES")
    add_executable(bench_${program} ${arg_SOURCES})
    set_target_properties(bench_${program} PROPERTIES
        OUTPUT_NAME ${program} EXCLUDE_FROM_ALL ${arg_EXCLUDE_FROM_ALL})
    target_link_libraries(bench_${program} PRIVATE bench_harness ${arg_LIBRARIES})
endfunction()

foreach(program workloads echo sync programs fairness pinned scaling monitor interfaces)
    file(GLOB sources CONFIGURE_DEPENDS ${program}.c ${program}/*.c)
    add_benchmark(${program} SOURCES ${sources} LIBRARIES goro::goro)
    add_benchmark(${program}-static SOURCES ${sources} LIBRARIES goro::static EXCLUDE_FROM_ALL)
    set_target_properties(bench_${program}-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # or they are linted twice
endforeach()

add_benchmark(pthreads SOURCES others/pthreads.c LIBRARIES -pthread EXCLUDE_FROM_ALL)

find_package(Boost CONFIG QUIET COMPONENTS fiber)
if(TARGET Boost::fiber)
    add_benchmark(fiber SOURCES others/fiber.cpp LIBRARIES Boost::fiber EXCLUDE_FROM_ALL)
    target_compile_options(bench_fiber PRIVATE -Wno-deprecated-declarations) # its headers use what C++23 deprecates
    file(TOUCH ${CMAKE_CURRENT_BINARY_DIR}/has-fiber) # for run.py
else()
    message(STATUS "Boost.Fiber was not found: the benchmarks leave it out")
    file(REMOVE ${CMAKE_CURRENT_BINARY_DIR}/has-fiber)
endif()

# Each workload, at a tiny scale, must give its known checksum.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS checksums.txt)
file(STRINGS checksums.txt rows REGEX "^[a-z]")
if(CMAKE_C_FLAGS MATCHES "sanitize=thread") # which needs most of a megabyte for each live goroutine
    list(FILTER rows EXCLUDE REGEX " (sleep|scatter|broadcast) ")
endif()
foreach(row ${rows})
    separate_arguments(row UNIX_COMMAND ${row})
    list(POP_FRONT row program name full_checksum scale checksum)
    goro_add_output_test(bench.${name} ONCE COMMAND bench_${program} ${name} ${scale} MATCH "^${name} ${checksum} ")
endforeach()

goro_add_subdirectories(net sharing)
