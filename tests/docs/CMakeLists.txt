# Builds every whole program in the manual, and checks the output of those that show theirs.

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} extract.awk)
execute_process(COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/extract.awk ${pages}
    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)

string(REGEX MATCHALL "[^\n]+" files "${listing}")
foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    set(path ${CMAKE_CURRENT_BINARY_DIR}/${file})
    file(COPY_FILE ${path}.new ${path} ONLY_IF_DIFFERENT)
    if(file MATCHES "\\.output$")
        goro_add_output_test(docs.${name} ONCE COMMAND docs_${name} EXPECTED ${path})
    else()
        add_executable(docs_${name} ${path})
        target_compile_options(docs_${name} PRIVATE -Wno-unused-parameter)
        target_link_libraries(docs_${name} PRIVATE goro::goro m)
    endif()
endforeach()
