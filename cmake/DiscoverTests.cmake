# Run by CTest for each test program, with `suite`, `program` and `emulator` set. The program lists one run
# a line: the test, its number of Ps, its time limit in seconds, and whether it must run alone.

execute_process(COMMAND ${emulator} ${program} --list OUTPUT_VARIABLE listing RESULT_VARIABLE status)
string(REGEX MATCHALL "[^\n]+" runs "${listing}")
if(NOT status EQUAL 0 OR NOT runs)
    add_test(${suite}.is_built_and_has_tests false)
endif()

string(REPLACE ";" " " emulator_command "${emulator}")
foreach(run ${runs})
    string(REGEX MATCH "(.+) (.+) (.+) (.+)" run "${run}")
    set(test ${suite}.${CMAKE_MATCH_1}/${CMAKE_MATCH_2}p)
    add_test(${test} ${emulator} ${program} ${CMAKE_MATCH_1})
    set_tests_properties(${test} PROPERTIES
        ENVIRONMENT "GORO_MAXPROCS=${CMAKE_MATCH_2};TEST_EMULATOR=${emulator_command}"
        TIMEOUT ${CMAKE_MATCH_3} RUN_SERIAL ${CMAKE_MATCH_4} SKIP_RETURN_CODE 77)
    if(CMAKE_MATCH_3 GREATER 30)
        set_tests_properties(${test} PROPERTIES LABELS slow)
    endif()
endforeach()
