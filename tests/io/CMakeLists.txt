foreach(name address stream pending deadline packet message descriptor terminal flags readiness reader
        copy accept cost dial shortage signal poller lifecycle)
    goro_add_test(io_${name} SOURCES ${name}_test.c support.c ../toolbox/crowd.c LIBRARIES ${CMAKE_DL_LIBS})
endforeach()
