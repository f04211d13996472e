# Functions for the CMakeLists.txt files of tests, examples, tools and benchmarks.

# goro_add_subdirectories(PATTERN...): adds each matching folder that has a CMakeLists.txt.
function(goro_add_subdirectories)
    foreach(pattern ${ARGN})
        file(GLOB lists CONFIGURE_DEPENDS ${pattern}/CMakeLists.txt)
        foreach(list ${lists})
            get_filename_component(directory ${list} DIRECTORY)
            add_subdirectory(${directory})
        endforeach()
    endforeach()
endfunction()

# goro_add_test(NAME [SHARED] [SOURCES file...] [LIBRARIES library...])
#
# Builds the target NAME_test, by default from NAME_test.c, on tests/support/harness.h and the static library, or the
# SHARED one. Each TEST in it becomes the CTest tests NAME.what_it_checks/1p, /2p and /8p.
function(goro_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED" "" "SOURCES;LIBRARIES")
    if(NOT arg_SOURCES)
        set(arg_SOURCES ${name}_test.c)
    endif()
    add_executable(${name}_test ${arg_SOURCES})
    set_target_properties(${name}_test PROPERTIES GORO_LINKS_SHARED ${arg_SHARED})
    target_link_libraries(${name}_test PRIVATE goro_harness ${arg_LIBRARIES})

    set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}_test.cmake)
    file(GENERATE OUTPUT ${script} CONTENT "
        set(suite ${name})
        set(program \"$<TARGET_FILE:${name}_test>\")
        set(emulator \"${CMAKE_CROSSCOMPILING_EMULATOR}\")
        include(\"${PROJECT_SOURCE_DIR}/cmake/DiscoverTests.cmake\")\n")
    set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# goro_add_output_test(NAME COMMAND target [argument...] [ENVIRONMENT NAME=value...] [STATUS number]
#                      [EXPECTED file [ANY_ORDER]] [MATCH regex...] [ONCE] [NATIVE_ONLY])
#
# Runs a program at 1, 2 and 8 Ps (ONCE: at 2) and checks its exit status, 0 by default. Its standard output
# must equal the EXPECTED file. Each MATCH is an extended regex that some line of either stream must match.
function(goro_add_output_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "ANY_ORDER;ONCE;NATIVE_ONLY" "STATUS;EXPECTED" "COMMAND;ENVIRONMENT;MATCH")
    if(NOT BUILD_TESTING OR (arg_NATIVE_ONLY AND CMAKE_CROSSCOMPILING_EMULATOR))
        return()
    endif()

    list(TRANSFORM arg_MATCH PREPEND --match= OUTPUT_VARIABLE checks)
    if(arg_STATUS)
        list(APPEND checks --status=${arg_STATUS})
    endif()
    if(arg_EXPECTED)
        get_filename_component(expected ${arg_EXPECTED} ABSOLUTE)
        list(APPEND checks --expected=${expected})
    endif()
    if(arg_ANY_ORDER)
        list(APPEND checks --any-order)
    endif()

    set(counts 1 2 8)
    if(arg_ONCE)
        set(counts 2)
    endif()
    list(POP_FRONT arg_COMMAND target)
    foreach(count ${counts})
        add_test(NAME ${name}/${count}p COMMAND ${PROJECT_SOURCE_DIR}/tests/support/check_output ${checks}
            -- ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${target}> ${arg_COMMAND})
        set_tests_properties(${name}/${count}p PROPERTIES
            TIMEOUT 120 ENVIRONMENT "GORO_MAXPROCS=${count};${arg_ENVIRONMENT}")
    endforeach()
endfunction()

# goro_add_example(NAME [SOURCES file...] [LIBRARIES library...] [NO_TEST] [ARGS argument...] [option...])
#
# Builds the target example_NAME, by default from NAME.c, and tests it with goro_add_output_test, which gets
# the other options. NAME.expected, if there is one, is the EXPECTED file.
function(goro_add_example name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "NO_TEST;ANY_ORDER;ONCE;NATIVE_ONLY" "STATUS"
        "SOURCES;LIBRARIES;ARGS;ENVIRONMENT;MATCH")
    if(NOT arg_SOURCES)
        set(arg_SOURCES ${name}.c)
    endif()
    add_executable(example_${name} ${arg_SOURCES})
    set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(example_${name} PRIVATE goro::goro ${arg_LIBRARIES})
    if(arg_NO_TEST)
        return()
    endif()

    set(options "")
    foreach(flag ANY_ORDER ONCE NATIVE_ONLY)
        if(arg_${flag})
            list(APPEND options ${flag})
        endif()
    endforeach()
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}.expected)
        list(APPEND options EXPECTED ${name}.expected)
    endif()
    goro_add_output_test(example.${name} COMMAND example_${name} ${arg_ARGS}
        ENVIRONMENT ${arg_ENVIRONMENT} STATUS ${arg_STATUS} MATCH ${arg_MATCH} ${options})
endfunction()
