goro_add_test(cancellation SOURCES cancellation_test.c ../io/support.c ../toolbox/crowd.c)

if(NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION) # such objects do not list every function that they call
    add_test(NAME cancellation.symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols $<TARGET_FILE:goro_static>)
endif()
