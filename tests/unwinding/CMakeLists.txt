goro_add_test(thread_exit)

if(NOT CMAKE_CXX_COMPILER OR NOT GORO_HAVE_UNWINDER)
    return()
endif()

# Link-time optimisation would conclude that nothing can come out of these.
set_source_files_properties(plain_frames.c PROPERTIES COMPILE_OPTIONS "-fno-lto;-fno-exceptions")
set_source_files_properties(cleanup_frames.c PROPERTIES COMPILE_OPTIONS -fexceptions)
set_source_files_properties(opaque_frames.c PROPERTIES
    COMPILE_OPTIONS "-fno-lto;-fno-exceptions;-fno-asynchronous-unwind-tables;-fno-unwind-tables;-fno-sanitize=all")
add_library(unwinding_frames STATIC plain_frames.c cleanup_frames.c opaque_frames.c)
target_link_libraries(unwinding_frames PRIVATE goro::static)
goro_add_test(unwinding SOURCES unwinding_test.cpp LIBRARIES unwinding_frames)

if(NOT GORO_HOST_TESTS OR NOT GORO_SHARED OR CMAKE_C_FLAGS MATCHES "sanitize")
    return()
endif()

# A C program loads one plugin, built in each of the ways in which it may come by its C++ runtime.
add_executable(unwinding_host plugin_host.c)
target_link_libraries(unwinding_host PRIVATE goro::goro dl)
set(private -static-libstdc++ -static-libgcc)
set(link_shared "")
set(link_private ${private})
set(link_hidden ${private} LINKER:--exclude-libs,ALL)
foreach(way shared private hidden)
    add_library(unwinding_${way} MODULE plugin.cpp)
    target_link_libraries(unwinding_${way} PRIVATE goro::goro)
    target_link_options(unwinding_${way} PRIVATE ${link_${way}})
    add_dependencies(unwinding_host unwinding_${way})
    goro_add_output_test(unwinding.a_plugin_with_a_${way}_runtime ONCE
        COMMAND unwinding_host $<TARGET_FILE:unwinding_${way}> ${way})
endforeach()
