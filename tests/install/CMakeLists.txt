# Uses goro as others will, from outside the checkout. Each test is a function of ./check.

if(NOT GORO_SHARED OR NOT GORO_INSTALL OR CMAKE_C_FLAGS MATCHES "sanitize|coverage")
    return()
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check)
file(STRINGS check functions REGEX "^test_[a-z_]+\\(\\)")
foreach(function ${functions})
    string(REGEX REPLACE "^test_([a-z_]+).*" "\\1" name "${function}")
    add_test(NAME install.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${name})
    set_tests_properties(install.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
        "CC=${CMAKE_C_COMPILER};SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR};VERSION=${PROJECT_VERSION};ABI=${GORO_ABI}")
endforeach()
