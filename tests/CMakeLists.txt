find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
    message(FATAL_ERROR "The tests need cmocka. `make test` installs it; -DBUILD_TESTING=OFF leaves them out.")
endif()

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(goro_harness STATIC ${support})
target_include_directories(goro_harness PUBLIC . ../src)
target_include_directories(goro_harness SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(goro_harness PUBLIC ${CMOCKA_LIBRARY} m
    $<IF:$<BOOL:$<TARGET_PROPERTY:GORO_LINKS_SHARED>>,goro::goro,goro::static>) # a property of each program

file(GLOB programs CONFIGURE_DEPENDS *_test.c *_test.cpp)
if(NOT CMAKE_CXX_COMPILER)
    list(FILTER programs EXCLUDE REGEX "cpp$")
endif()
foreach(source ${programs})
    string(REGEX REPLACE "^.*/(.+)_test\\.c(pp)?$" "\\1" name ${source})
    goro_add_test(${name} SOURCES ${source})
endforeach()

# Link-time optimisation compiles the library again for each program, so scripts/test-toolchains may ask for one
# that holds several suites.
if(GORO_JOINED_SUITES)
    list(TRANSFORM GORO_JOINED_SUITES APPEND _test.c OUTPUT_VARIABLE sources)
    goro_add_test(joined SOURCES ${sources})
endif()

# A program may have an older compiler than the library, and how that captures a call must work too.
if(CMAKE_CROSSCOMPILING)
    set(older_compilers ${GORO_ARCH}-linux-gnu-gcc-12)
elseif(GORO_HOST_TESTS)
    set(older_compilers gcc-12 clang-14)
endif()
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
foreach(program ${older_compilers})
    find_program(GORO_COMPILER_${program} ${program})
    mark_as_advanced(GORO_COMPILER_${program})
    if(NOT GORO_COMPILER_${program})
        continue()
    endif()
    string(REGEX MATCH "gcc|clang" family ${program})
    set(name call_older_${family})
    add_custom_command(OUTPUT ${name}.o DEPENDS call_test.c support/harness.h ${headers} VERBATIM
        COMMAND ${GORO_COMPILER_${program}} -std=gnu11 -O2 -fPIE -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR}/include
            -idirafter ${CMOCKA_INCLUDE_DIR} -c ${CMAKE_CURRENT_SOURCE_DIR}/call_test.c -o ${name}.o)
    goro_add_test(${name} SOURCES ${name}.o)
    set_target_properties(${name}_test PROPERTIES LINKER_LANGUAGE C)
endforeach()

if(GORO_HOST_TESTS)
    goro_add_subdirectories(*)
else()
    goro_add_subdirectories(cancellation debug fork io reliability toolbox unwinding ${GORO_MORE_TESTS})
endif()
