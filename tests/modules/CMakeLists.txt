# Programs and shared libraries that come and go, and that do or do not know of goro.
if(NOT GORO_SHARED OR NOT CMAKE_CXX_COMPILER)
    return()
endif()

function(add_test_library name source)
    add_library(${name} MODULE ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    add_dependencies(modules_test ${name})
endfunction()

# The plugins must share the program's runtime, so this one has the shared library in place of the static.
file(GLOB support ../support/harness.c ../support/process.c ../support/system.c)
goro_add_test(modules SOURCES modules_test.c ${support})
set_target_properties(modules_test PROPERTIES LINK_LIBRARIES "goro::goro;${CMOCKA_LIBRARY};${CMAKE_DL_LIBS}")
target_include_directories(modules_test PRIVATE ..)
target_compile_definitions(modules_test PRIVATE LIBRARIES="${CMAKE_CURRENT_BINARY_DIR}")

add_test_library(stranger stranger.c)
set_target_properties(stranger PROPERTIES SUFFIX 1.5.so.0)
add_test_library(plugin plugin.c goro::goro)
add_test_library(plugin_without_tables without_tables.c goro::goro)
set_source_files_properties(without_tables.c PROPERTIES
    COMPILE_OPTIONS "-fno-asynchronous-unwind-tables;-fno-unwind-tables")
add_test_library(thrower thrower.cpp goro::goro)
add_test_library(strange_thrower thrower.cpp)
target_compile_definitions(strange_thrower PRIVATE STRANGER)
add_test_library(private_thrower thrower.cpp goro::goro)
target_link_options(private_thrower PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)

add_executable(without_header without_header.c)
target_link_libraries(without_header PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(without_header goro)
goro_add_output_test(modules.a_program_that_finds_goro_by_dlsym_has_crowds ONCE
    COMMAND without_header $<TARGET_FILE:goro> MATCH "^1000 waited$")
