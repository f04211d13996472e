add_library(goro_io_support STATIC support.c)
target_link_libraries(goro_io_support PUBLIC goro_crowd ${CMAKE_DL_LIBS})

foreach(name address stream pending deadline packet message descriptor terminal flags readiness reader
        copy accept cost dial shortage signal poller lifecycle process)
    goro_add_test(io_${name} SOURCES ${name}_test.c LIBRARIES goro_io_support)
endforeach()
