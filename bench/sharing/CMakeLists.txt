# A copy of the library in which gcc calls counter.c on every load and store.
if(NOT CMAKE_C_COMPILER_ID STREQUAL "GNU" OR CMAKE_C_FLAGS MATCHES "sanitize")
    return()
endif()

get_target_property(sources goro_objects SOURCES)
add_library(counted_goro OBJECT EXCLUDE_FROM_ALL ${sources})
set_target_properties(counted_goro PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(counted_goro PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(counted_goro PRIVATE
    -fsanitize=kernel-address --param=asan-instrumentation-with-call-threshold=0 -U__SANITIZE_ADDRESS__)

add_executable(bench_sharing EXCLUDE_FROM_ALL main.c counter.c)
set_target_properties(bench_sharing PROPERTIES OUTPUT_NAME sharing)
target_compile_definitions(bench_sharing PRIVATE GORO_NO_INLINE) # so that every path is in the counted copy
target_link_libraries(bench_sharing PRIVATE counted_goro -pthread ${CMAKE_DL_LIBS})
