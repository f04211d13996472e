# Sets GORO_WRAP_FLAGS, which lead a static link to the wrappers that do not have libc's names.
# src/wrappers/table.h says which those are, and why. From glibc 2.34 there are none.

include(CheckCSourceCompiles)

block(PROPAGATE GORO_WRAP_FLAGS)
    set(table ${PROJECT_SOURCE_DIR}/src/wrappers/table.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
    file(READ ${table} rows)
    foreach(minor 34 30 0)
        check_c_source_compiles("#include <features.h>
            int main(void) { return sizeof(char[__GLIBC_PREREQ(2, ${minor}) ? 1 : -1]) + __GLIBC__; }" GORO_GLIBC_2_${minor})
        if(GORO_GLIBC_2_${minor})
            break()
        endif()
    endforeach()

    if(GORO_GLIBC_2_34)
        set(names "")
    elseif(GORO_GLIBC_2_30 OR GORO_GLIBC_2_0)
        string(REGEX REPLACE "#else.*" "" rows "${rows}") # musl's
        string(REGEX MATCHALL " X\\([a-z_]+," names "${rows}")
        if(NOT GORO_GLIBC_2_30)
            list(FILTER names EXCLUDE REGEX "_clock")
        endif()
    else()
        string(REGEX MATCHALL " X\\([a-z_]+, KEPT" names "${rows}")
    endif()
    list(TRANSFORM names REPLACE " X\\(([a-z_]+),.*" "-Wl,--wrap=\\1,--undefined=\\1" OUTPUT_VARIABLE GORO_WRAP_FLAGS)
    if(GORO_GLIBC_2_34) # This draws in libc's timed wait for a mutex, which is better than goro's stand-in.
        set(GORO_WRAP_FLAGS -Wl,--undefined=___pthread_mutex_timedlock)
    endif()
endblock()
