add_library(goro_crowd STATIC crowd.c)
target_link_libraries(goro_crowd PUBLIC goro_harness)

foreach(name mutex rwmutex waitgroup cond once semaphore group local context timer settings cgroup private_lock)
    goro_add_test(${name} LIBRARIES goro_crowd)
endforeach()

if(GORO_PTHREAD_WRAPPERS)
    goro_add_test(pthread_locks LIBRARIES goro_crowd linked_holds)
    include(LinkedLocks.cmake)
endif()
