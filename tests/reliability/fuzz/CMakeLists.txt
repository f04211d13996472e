# libFuzzer is clang's, whichever compiler builds the rest.
find_program(GORO_CLANG clang-22)
if(NOT GORO_CLANG)
    message(STATUS "No clang: the fuzzers are left out")
    return()
endif()

# goro_add_fuzzer(NAME [SOURCES file-in-src...] [OPTIONS option...])
function(goro_add_fuzzer name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;OPTIONS")
    list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/)
    set(program ${CMAKE_CURRENT_BINARY_DIR}/${name}_fuzzer)
    add_custom_command(OUTPUT ${program}
        COMMAND ${GORO_CLANG} -std=gnu23 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE
            -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c ${arg_SOURCES} ${arg_OPTIONS} -o ${program}
        DEPENDS ${name}.c fuzz.h goro_static VERBATIM) # The library changes whenever a parser or its header does.
    add_custom_target(fuzz_${name} ALL DEPENDS ${program})
    add_test(NAME fuzz.${name}
        COMMAND ${program} -max_total_time=2 -seed=1 -dict=${CMAKE_CURRENT_SOURCE_DIR}/words.dict)
    set_tests_properties(fuzz.${name} PROPERTIES TIMEOUT 120)
endfunction()

goro_add_fuzzer(address SOURCES io/parse.c io/address.c base/errno.c)
goro_add_fuzzer(settings SOURCES core/settings.c os/alarm.c os/cgroup.c os/cpu.c base/fork.c base/print.c base/spin.c)
goro_add_fuzzer(cgroup SOURCES os/cgroup.c OPTIONS -Wl,--wrap=fopen,--wrap=open)
