# Each is tested against real peers on loopback, by tests/io/examples.py.
function(add_network_example name)
    goro_add_example(${name} NO_TEST LIBRARIES ${ARGN})
    if(CMAKE_CROSSCOMPILING)
        return()
    endif()
    foreach(count 1 2 8)
        add_test(NAME example.${name}/${count}p
            COMMAND ${PROJECT_SOURCE_DIR}/tests/io/examples.py ${name} $<TARGET_FILE:example_${name}>)
        set_tests_properties(example.${name}/${count}p PROPERTIES TIMEOUT 120 ENVIRONMENT GORO_MAXPROCS=${count})
    endforeach()
endfunction()

add_network_example(http)
add_network_example(chat)
add_network_example(proxy)

find_package(OpenSSL QUIET)
if(OpenSSL_FOUND)
    add_network_example(tls OpenSSL::SSL)
else()
    message(STATUS "OpenSSL was not found: the TLS example is left out")
endif()
