# What the headers accept and refuse, judged by each compiler that is installed.

# The compiler decides how a call is captured, so that test also runs at both ends of optimisation.
goro_add_test(call_unoptimised SOURCES ../call_test.c)
target_compile_options(call_unoptimised_test PRIVATE -O0 -U_FORTIFY_SOURCE)
goro_add_test(call_optimised SOURCES ../call_test.c)
target_compile_options(call_optimised_test PRIVATE -O3 -fstack-protector-all)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
add_custom_target(diagnostics ALL)

# add_compile_test(NAME SOURCE EXPECTED COMPILER [FLAG...]): the build records what the compiler says of the
# source, and its exit status. The test matches that against a regular expression.
function(add_compile_test name source expected compiler)
    string(REPLACE / _ record ${name}.txt)
    add_custom_command(OUTPUT ${record} DEPENDS record ${source} ${headers} ${compiler} VERBATIM
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/record ${record} ${compiler} ${ARGN} -fsyntax-only
            -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${source})
    target_sources(diagnostics PRIVATE ${record})
    add_test(NAME compile.${name} COMMAND cat ${record})
    set_tests_properties(compile.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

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
        add_compile_test(accepts_every_macro/${program}/${standard} accepted.c "exit status 0"
            ${compile} -std=${standard} -Wall -Wextra -Wshadow -Werror)
    endforeach()

    list(APPEND compile -std=${ARGV2})
    add_compile_test(accepts_no_mistake/${program} rejected.c "exit status 0" ${compile})
    foreach(mistake ${mistakes})
        if(NOT mistake MATCHES "^#ifdef ([a-z_]+) +// ([C+ ]+): (.+)$")
            message(FATAL_ERROR "rejected.c: expected `#ifdef name // LANGUAGES: regex`, not `${mistake}`")
        endif()
        set(test rejects_${CMAKE_MATCH_1}/${program})
        string(REPLACE " " ";" languages ${CMAKE_MATCH_2})
        if(language IN_LIST languages)
            set(message ${CMAKE_MATCH_3})
            add_compile_test(${test} rejected.c "error: [^\n]*(${message})" ${compile} -D${CMAKE_MATCH_1})
            if(NOT message MATCHES "^expected") # a syntax error, which nothing can keep short
                set_tests_properties(compile.${test} PROPERTIES
                    FAIL_REGULAR_EXPRESSION "error: .*error: .*error: .*error: ")
            endif()
        endif()
    endforeach()
endfunction()

foreach(program gcc clang clang-19)
    goro_check_headers(${program} C c11 gnu17 c2x)
endforeach()
foreach(program g++ clang++)
    goro_check_headers(${program} C++ c++17 gnu++20)
endforeach()
