# These tests run the real tools on programs that are built as a user's are: against the ordinary library.

goro_add_test(replay)
target_compile_definitions(replay_test PRIVATE
    EXPLORE="$<TARGET_FILE:goro-explore>" RARE_BUGS="$<TARGET_FILE:example_rare_bugs>")
add_dependencies(replay_test goro-explore example_rare_bugs)

if(CMAKE_C_FLAGS MATCHES "-fsanitize|-flto" OR CMAKE_INTERPROCEDURAL_OPTIMIZATION OR NOT GORO_SHARED)
    return() # not the ordinary library
endif()

goro_add_test(tools)
target_compile_definitions(tools_test PRIVATE PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}")

separate_arguments(always_linked UNIX_COMMAND "${CMAKE_C_STANDARD_LIBRARIES}") # the coverage build's

set(command_gcc gcc)
set(command_clang clang-22)

# Builds SOURCE into NAME-COMPILER-LIBRARY.
function(add_user_program name source compiler library)
    set(program ${name}-${compiler}-${library})
    set(target goro_static)
    if(library STREQUAL shared)
        set(target goro)
    endif()
    get_filename_component(source ${source} ABSOLUTE)
    add_custom_command(OUTPUT ${program} DEPENDS ${source} ${target} programs/scenario.h VERBATIM
        COMMAND ${command_${compiler}} -std=gnu23 -O1 -gdwarf-4 -Wall -Wextra ${ARGN} -I${PROJECT_SOURCE_DIR}/include
            ${source} $<TARGET_FILE:${target}> -Wl,-rpath,$<TARGET_FILE_DIR:goro> -pthread ${always_linked} -o ${program})
    target_sources(tools_test PRIVATE ${program})
endfunction()

foreach(compiler gcc clang)
    foreach(library shared static)
        add_user_program(thread programs/races.c ${compiler} ${library} -fsanitize=thread)
        add_user_program(address programs/memory.c ${compiler} ${library} -fsanitize=address,undefined)
    endforeach()
    add_user_program(racy_flag ../../examples/debug/racy_flag.c ${compiler} shared -fsanitize=thread)
endforeach()
add_user_program(leak programs/memory.c gcc shared -fsanitize=leak)
add_user_program(memory_races programs/memory.c gcc shared -fsanitize=thread)
add_user_program(plain programs/memory.c gcc shared)
