# What the headers accept and refuse, judged by each compiler that is installed.

# The compiler decides how a call is captured, so that test also runs at both ends of optimisation.
goro_add_test(call_unoptimised SOURCES ../call_test.c)
target_compile_options(call_unoptimised_test PRIVATE -O0 -U_FORTIFY_SOURCE)
goro_add_test(call_optimised SOURCES ../call_test.c)
target_compile_options(call_optimised_test PRIVATE -O3 -fstack-protector-all)

add_custom_target(diagnostics ALL)

# record_compiler(NAME SOURCE COMPILER [FLAG...]): the build records what the compiler says of the source, and
# its exit status. Sets `record` to the file's name.
function(record_compiler name source compiler)
    string(REPLACE / _ record ${name}.txt)
    add_custom_command(OUTPUT ${record} DEPENDS record ${source} ${headers} ${compiler} VERBATIM
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/record ${record} ${compiler} ${ARGN} -fsyntax-only
            -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${source})
    target_sources(diagnostics PRIVATE ${record})
    set(record ${record} PARENT_SCOPE)
endfunction()

# add_accepting_test(NAME SOURCE COMPILER [FLAG...])
function(add_accepting_test name)
    record_compiler(${name} ${ARGN})
    add_test(NAME compile.${name} COMMAND cat ${record})
    set_tests_properties(compile.${name} PROPERTIES PASS_REGULAR_EXPRESSION "exit status 0")
endfunction()

set(pedantic_C -Wpedantic)

# How many lines a mistake may print. clang shows every macro that an error passed through.
set(lines_gcc 25)
set(lines_g++ 25)
set(lines_clang 40)
set(lines_clang++ 40)
# clang corrects the name in each of three places: its type, its value, and the call that checks a format.
set(lines_misspelt_function_clang 50)
# Two arguments are wrong, and each has its error.
set(lines_function_before_duration_g++ 30)
# One error, with a long note for each of the two variables that the jump skips.
set(lines_goto_past_defer_clang++ 45)
set(lines_case_past_defer_clang++ 45)
# gcc reports syntax errors until the literal ends, and in go_defer there is no block for it to skip.
set(lines_options_with_bare_comma_gcc 30)
set(lines_deferred_argument_with_bare_comma_gcc 50)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS rejected.c)
file(STRINGS rejected.c mistakes REGEX "^#ifdef ")

# goro_check_headers(PROGRAM LANGUAGE STANDARD...): mistakes are tried under the first standard.
function(goro_check_headers program language)
    find_program(GORO_COMPILER_${program} ${program})
    mark_as_advanced(GORO_COMPILER_${program})
    if(NOT GORO_COMPILER_${program})
        return()
    endif()
    string(TOLOWER ${language} kind)
    set(compile ${GORO_COMPILER_${program}} -x${kind})

    foreach(standard ${ARGN})
        add_accepting_test(accepts_every_macro/${program}/${standard} accepted.c
            ${compile} -std=${standard} -O2 -Wall -Wextra -Wshadow -Werror ${pedantic_${language}})
    endforeach()

    list(APPEND compile -std=${ARGV2})
    add_accepting_test(accepts_no_mistake/${program} rejected.c ${compile})
    foreach(line ${mistakes})
        if(NOT line MATCHES "^#ifdef ([a-z_]+) +// ([C+ ]+): (.+)$")
            message(FATAL_ERROR "rejected.c: expected `#ifdef name // LANGUAGES: regex`, not `${line}`")
        endif()
        set(mistake ${CMAKE_MATCH_1})
        set(cause ${CMAKE_MATCH_3})
        string(REPLACE " " ";" languages ${CMAKE_MATCH_2})
        if(NOT language IN_LIST languages)
            continue()
        endif()
        string(REGEX REPLACE "-[0-9]+$" "" family ${program})
        set(limit ${lines_${mistake}_${family}} ${lines_${family}})
        list(GET limit 0 limit)
        record_compiler(rejects_${mistake}/${program} rejected.c ${compile} -D${mistake})
        add_test(NAME compile.rejects_${mistake}/${program}
            COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/judge ${record} ${cause} ${limit})
    endforeach()
endfunction()

# Programs that use goro may have an older compiler than the one that built it.
foreach(program gcc gcc-12 clang-22 clang-14)
    goro_check_headers(${program} C c11 gnu17 c2x)
endforeach()
foreach(program g++ g++-12 clang++-22 clang++-14)
    goro_check_headers(${program} C++ c++17 gnu++2b)
endforeach()
