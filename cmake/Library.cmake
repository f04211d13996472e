# goro::static and goro::goro, from one set of objects. goro::goro is the shared library if there is one.

set(GORO_ABI 1) # the soname's number, which is also in the names that `git grep abi_1` finds

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c src/arch/${GORO_ARCH}/*.c src/arch/${GORO_ARCH}/*.S)
if(NOT GORO_PTHREAD_WRAPPERS)
    list(FILTER sources EXCLUDE REGEX "/src/wrappers/[^/]*$")
endif()

add_library(goro_objects OBJECT ${sources})
set_target_properties(goro_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(goro_objects PRIVATE include src)
set(flags ${GORO_USAGE_FLAGS} -fno-plt
    -falign-functions=64 # or a change elsewhere can move a hot path, and its speed by a tenth
    $<$<BOOL:${GORO_HAVE_UNWINDER}>:-fexceptions> # a C++ exception runs the clean-ups of go_recover and go_once_do
    $<$<CONFIG:>:-O2>) # a parent project may have chosen no build type
# In a static link, only line tables tell a dump which frames are goro's, to leave out when it groups goroutines.
if(NOT CMAKE_C_FLAGS MATCHES "(^| )-g")
    list(APPEND flags $<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-g1>)
endif()
# Thread-locals at a fixed offset are the fastest, but only glibc keeps room for those of a library that dlopen loads.
# Elsewhere the assembly calls through a descriptor, which the linker turns back into an offset in a program.
if(GORO_HAVE_GLIBC)
    list(APPEND flags -ftls-model=initial-exec)
else()
    target_compile_definitions(goro_objects PRIVATE GORO_TLS_DESCRIPTORS)
    list(APPEND flags $<$<STREQUAL:${GORO_ARCH},x86_64>:-mno-red-zone>) # The compiler does not see that call.
endif()
target_compile_options(goro_objects PRIVATE "$<$<COMPILE_LANGUAGE:C>:${flags}>")
# A compiler keeps the thread pointer across calls. So a use of a thread-local must not be inlined into another file's
# function, which may have changed thread since it read that.
foreach(source ${sources})
    file(STRINGS ${source} thread_locals REGEX "(^| )thread_local ")
    if(thread_locals)
        set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -fno-lto)
    endif()
endforeach()
target_compile_definitions(goro_objects PRIVATE GORO_LIBRARY_SOURCE $<$<NOT:$<BOOL:${GORO_HAVE_UNWINDER}>>:GORO_NO_UNWINDER>)

if(GORO_ARCH STREQUAL "x86_64") # prefetching for a write, which older CPUs ignore
    target_compile_options(goro_objects PRIVATE $<$<COMPILE_LANGUAGE:C>:-mprfchw>)
endif()

function(goro_add_library target kind public_name)
    add_library(${target} ${kind} $<TARGET_OBJECTS:goro_objects>)
    add_library(goro::${public_name} ALIAS ${target})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME goro EXPORT_NAME ${public_name} LINKER_LANGUAGE C)
    target_include_directories(${target} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_compile_features(${target} INTERFACE c_std_11)
    target_compile_options(${target} INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${GORO_USAGE_FLAGS}>")
    target_link_libraries(${target} PUBLIC -pthread PRIVATE dl rt) # which glibc before 2.34 keeps apart from libc
    # musl-gcc leaves out the index of the unwind tables. A dump would then abort, and every wait would hold a thread.
    target_link_options(${target} PUBLIC LINKER:--eh-frame-hdr)
endfunction()

goro_add_library(goro_static STATIC static)
target_link_options(goro_static INTERFACE ${GORO_WRAP_FLAGS})

if(GORO_SHARED)
    goro_add_library(goro SHARED goro)
    set_target_properties(goro PROPERTIES SOVERSION ${GORO_ABI}
        VERSION ${GORO_ABI}.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH} LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/goro.map)
    target_link_options(goro PRIVATE
        LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/goro.map
        LINKER:-Bsymbolic-functions
        LINKER:-z,now # lazy binding would run the dynamic linker inside the scheduler and its signal handlers
        LINKER:-z,nodelete # the runtime's threads outlive dlclose
        LINKER:-z,noexecstack)
else()
    add_library(goro INTERFACE)
    add_library(goro::goro ALIAS goro)
    target_link_libraries(goro INTERFACE goro_static)
endif()
