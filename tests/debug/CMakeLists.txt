# The tests read file names and lines, whatever the kind of build.
add_compile_options(-g)

goro_add_test(dump)
goro_add_test(crash)
goro_add_test(stats)

if(NOT GORO_HOST_TESTS)
    return()
endif()

add_executable(traced traced.c)
target_link_libraries(traced PRIVATE goro::goro ${CMAKE_DL_LIBS})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check_trace.py)
file(STRINGS check_trace.py definitions REGEX "^def test_")
list(TRANSFORM definitions REPLACE "^def test_([a-z_]+).*" "\\1")
foreach(name ${definitions})
    add_test(NAME trace.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_trace.py $<TARGET_FILE:traced> ${name})
    set_tests_properties(trace.${name} PROPERTIES TIMEOUT 60)
endforeach()

if(GORO_INSTALL AND GORO_SHARED)
    add_executable(debuggee debuggee.c)
    target_compile_options(debuggee PRIVATE -O0)
    target_link_libraries(debuggee PRIVATE goro::goro)
    foreach(mode live stripped core saved_core)
        add_test(NAME gdb.${mode}
            COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_gdb.py ${mode} ${PROJECT_BINARY_DIR} $<TARGET_FILE:debuggee>)
        set_tests_properties(gdb.${mode} PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
    endforeach()
endif()
