if(GORO_INSTALL)
    install(FILES goro_gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/goro)
endif()
