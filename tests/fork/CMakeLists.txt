foreach(name runtime objects descriptors memory parent)
    goro_add_test(fork_${name} SOURCES ${name}_test.c child.c ../io/support.c ../toolbox/crowd.c)
endforeach()

# Debian's own Python, which loads the plugin with ctypes.
if(GORO_HOST_TESTS AND GORO_SHARED AND EXISTS /usr/bin/python3 AND NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
    add_library(fork_plugin MODULE plugin.c)
    target_link_libraries(fork_plugin PRIVATE goro::goro)
    add_test(NAME fork_python.multiprocessing
        COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/use_multiprocessing.py $<TARGET_FILE:fork_plugin>)
    set_tests_properties(fork_python.multiprocessing PROPERTIES TIMEOUT 60)
endif()
