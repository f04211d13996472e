# The checks of linked_locks.c, in each way that goro can be linked.

add_library(linked_holds OBJECT holds.c)
add_library(linked_checks OBJECT linked_locks.c)
target_include_directories(linked_checks PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(linked_holds linked_checks PROPERTIES POSITION_INDEPENDENT_CODE ON)

# add_linked_locks(WAY LATER library [PLUGIN library] [FLAGS flag...] [LIBRARIES library...] [MATCH regex])
function(add_linked_locks way)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "LATER;PLUGIN;MATCH" "FLAGS;LIBRARIES")
    set(host linked_locks_${way})
    add_executable(${host} linked_locks_host.c)
    if(arg_FLAGS MATCHES "-fno-")
        target_sources(${host} PRIVATE holds.c)
    else()
        target_link_libraries(${host} PRIVATE linked_holds)
    endif()
    target_compile_options(${host} PRIVATE ${arg_FLAGS})
    target_link_libraries(${host} PRIVATE ${arg_LIBRARIES} -pthread dl)
    foreach(library ${arg_PLUGIN} ${arg_LATER})
        add_dependencies(${host} ${library})
    endforeach()
    if(arg_PLUGIN)
        target_compile_definitions(${host} PRIVATE PLUGIN="$<TARGET_FILE:${arg_PLUGIN}>")
    endif()
    if(arg_LATER)
        set(later $<TARGET_FILE:${arg_LATER}>)
    endif()
    goro_add_output_test(pthread_locks.work_when_linked_${way} ONCE COMMAND ${host} ${later} MATCH ^passed$ ${arg_MATCH})
endfunction()

function(add_locks_library name kind)
    add_library(${name} ${kind})
    target_link_libraries(${name} PRIVATE linked_holds ${ARGN} -pthread)
endfunction()

if(NOT CMAKE_C_FLAGS MATCHES "sanitize")
    add_linked_locks(statically FLAGS -DFULLY_STATIC LIBRARIES linked_checks goro::static -static)

    # With none of the flags that goro::static brings.
    set(by_hand $<TARGET_FILE:goro_static> -static -lrt)
    if(NOT GORO_HAVE_GLIBC)
        add_library(linked_checks_by_hand OBJECT linked_locks.c)
        target_include_directories(linked_checks_by_hand PRIVATE ${PROJECT_SOURCE_DIR}/include)
        target_compile_definitions(linked_checks_by_hand PRIVATE WITHOUT_WRAP_FLAGS)
        add_linked_locks(statically_by_hand FLAGS -DFULLY_STATIC LIBRARIES linked_checks_by_hand ${by_hand})
    elseif(GORO_GLIBC_2_34)
        add_linked_locks(statically_by_hand FLAGS -DFULLY_STATIC LIBRARIES linked_checks ${by_hand})
    endif()
endif()
if(NOT GORO_SHARED)
    return()
endif()

add_locks_library(locks_unaware MODULE)
add_locks_library(locks_on_shared SHARED linked_checks goro::goro)
add_locks_library(locks_on_archive MODULE linked_checks goro::static)

add_linked_locks(normally LATER locks_unaware LIBRARIES linked_checks goro::goro)
add_linked_locks(from_the_archive LATER locks_unaware LIBRARIES linked_checks goro::static)
add_linked_locks(as_a_dependency LATER locks_unaware LIBRARIES locks_on_shared -Wl,-z,lazy)
add_linked_locks(by_dlopen LATER locks_unaware PLUGIN locks_on_shared FLAGS -fno-pie LIBRARIES -no-pie -Wl,-z,lazy)
add_linked_locks(into_a_plugin LATER locks_unaware PLUGIN locks_on_archive FLAGS -fno-plt
    LIBRARIES -Wl,-z,relro,-z,now,--hash-style=sysv)

if(NOT CMAKE_C_FLAGS MATCHES "sanitize")
    # Then a later library is covered only if it includes goro.h.
    add_locks_library(locks_refused SHARED linked_checks goro::static -Wl,--wrap=mprotect)
    target_sources(locks_refused PRIVATE refuse_mprotect.c)
    add_locks_library(locks_aware MODULE linked_checks locks_refused)
    add_linked_locks(where_libc_cannot_be_written LATER locks_aware PLUGIN locks_refused MATCH ^refused$
        LIBRARIES -Wl,-z,lazy)

    # The shared copy comes after libc, and starts first.
    add_linked_locks(beside_a_second_copy LATER locks_unaware
        LIBRARIES linked_checks goro::static -Wl,--no-as-needed locks_on_shared)

    add_library(locks_interposer SHARED interposer.c)
    target_link_libraries(locks_interposer PRIVATE -pthread dl)
    # Each of the four lists that are checked makes two calls, and the host makes one beforehand.
    set(all_calls "^9 calls were interposed$")
    add_linked_locks(behind_an_interposer LATER locks_unaware MATCH ${all_calls}
        LIBRARIES locks_interposer linked_checks goro::goro)
    add_linked_locks(as_a_dependency_behind_an_interposer LATER locks_unaware MATCH ${all_calls}
        LIBRARIES locks_interposer locks_on_shared)
endif()
