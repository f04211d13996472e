# Goroutines that wait in the callbacks of real libraries, with default settings and linked as users link them.

if(NOT GORO_SHARED)
    return()
endif()

function(add_library_test name)
    goro_add_test(${name} SHARED SOURCES ${name}_test.c callers.c LIBRARIES ${ARGN})
endfunction()

function(add_shared_stream way)
    add_executable(shared_stream_${way} shared_stream.c)
    target_link_libraries(shared_stream_${way} PRIVATE ${ARGN})
    goro_add_output_test(stdio.lines_stay_whole_when_linked_${way} COMMAND shared_stream_${way} MATCH "^320 lines$")
endfunction()
add_shared_stream(normally goro::goro)
if(NOT CMAKE_C_FLAGS MATCHES "sanitize")
    add_shared_stream(statically goro::static -static)

    find_library(JEMALLOC_LIBRARY jemalloc REQUIRED)
    add_library_test(jemalloc ${JEMALLOC_LIBRARY} dl)
    add_executable(jemalloc_unlinked jemalloc_test.c callers.c)
    set_target_properties(jemalloc_unlinked PROPERTIES GORO_LINKS_SHARED ON)
    target_link_libraries(jemalloc_unlinked PRIVATE goro_harness dl)
    add_dependencies(jemalloc_test jemalloc_unlinked)
    set_property(SOURCE jemalloc_test.c PROPERTY COMPILE_DEFINITIONS
        JEMALLOC="${JEMALLOC_LIBRARY}" UNLINKED="${CMAKE_CURRENT_BINARY_DIR}/jemalloc_unlinked")
endif()

if(NOT GORO_HOST_TESTS) # The rest were built for the host's glibc.
    return()
endif()

find_package(PkgConfig REQUIRED)
foreach(pair libxml2:libxml-2.0 lua:lua5.4 python:python3-embed sqlite:sqlite3)
    string(REGEX MATCH "(.+):(.+)" pair ${pair})
    set(name ${CMAKE_MATCH_1})
    pkg_check_modules(${name} REQUIRED QUIET IMPORTED_TARGET ${CMAKE_MATCH_2})
    add_library_test(${name} PkgConfig::${name})
endforeach()
target_compile_definitions(python_test PRIVATE PYTHON_HOME="${python_PREFIX}")

if(CMAKE_C_COMPILER_ID STREQUAL GNU) # clang's runtime is a package of its own
    add_library_test(openmp -fopenmp)
    target_compile_options(openmp_test PRIVATE -fopenmp)
endif()
