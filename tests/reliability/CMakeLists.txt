add_library(goro_injection OBJECT injection.c)
foreach(function malloc calloc realloc aligned_alloc mmap munmap mprotect madvise pthread_create timer_create
        eventfd socket accept4 syscall)
    target_link_options(goro_injection INTERFACE LINKER:--wrap=${function})
endforeach()

add_library(goro_generator STATIC generator/traffic.c generator/diversions.c generator/fairness.c
    generator/sockets.c)
target_include_directories(goro_generator PRIVATE ../../src)
target_link_libraries(goro_generator PUBLIC goro::static)

add_executable(generate generator/main.c)
target_link_libraries(generate PRIVATE goro_generator goro_injection)

# goro_add_generated_test(NAME FIRST_SEED SETTING...)
function(goro_add_generated_test name seed)
    goro_add_output_test(generated.${name} COMMAND generate ${seed} 0.5 ENVIRONMENT ${ARGN} MATCH "programs passed")
endfunction()
goro_add_generated_test(programs_end_and_lose_nothing 1000 FAIL=)
goro_add_generated_test(on_an_old_kernel 2000 FAIL=membarrier,guard)
goro_add_generated_test(without_the_signal 3000 GORO_PREEMPT=0)

goro_add_test(edges)
goro_add_test(faults LIBRARIES goro_injection)
goro_add_test(regressions)
goro_add_test(surroundings LIBRARIES goro_generator)

if(GORO_HOST_TESTS)
    add_subdirectory(fuzz)
endif()
