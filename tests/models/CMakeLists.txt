# Spin models of the scheduler's protocols. Each names the code that it stands for; change the two together.
# A model must hold as it is, and the checker must find each mistake that a MISTAKE_ macro seeds in it.
find_program(SPIN spin)
if(NOT SPIN)
    message(STATUS "Spin is not installed, so the protocol models are left out.")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.pml)
add_custom_target(verifiers ALL)

# add_model_test(MODEL NAME holds|fails [MACRO...]): the build makes a verifier of the model with the macros
# defined, and the test has it search every state. A violation leaves a trail for `spin -t` beside the verifier.
function(add_model_test model name expected)
    if(expected STREQUAL holds) # a search that was cut short also counts no errors
        set(verdict PASS_REGULAR_EXPRESSION "errors: 0"
            FAIL_REGULAR_EXPRESSION "too small|not completed|out of memory")
        set(optimisation -O1)
    else() # it stops at the first violation, which this order of processes reaches sooner
        set(verdict PASS_REGULAR_EXPRESSION "assertion violated")
        set(optimisation -O0 -DP_REVERSE)
    endif()

    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${model}/${name})
    file(MAKE_DIRECTORY ${folder})
    list(TRANSFORM ARGN PREPEND -D OUTPUT_VARIABLE macros)
    add_custom_command(OUTPUT ${folder}/pan DEPENDS ${sources} WORKING_DIRECTORY ${folder}
        COMMAND ${SPIN} ${macros} -a ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml
        COMMAND gcc -w ${optimisation} -DSAFETY -DNOFAIR -DNOCOMP -o pan pan.c VERBATIM)
    target_sources(verifiers PRIVATE ${folder}/pan)

    add_test(NAME model.${model}/${name} COMMAND ${folder}/pan -n -m5000 -w20 WORKING_DIRECTORY ${folder})
    set_tests_properties(model.${model}/${name} PROPERTIES TIMEOUT 300 ${verdict})
endfunction()

function(add_model model)
    add_model_test(${model} holds holds)
    foreach(mistake ${ARGN})
        add_model_test(${model} finds_${mistake} fails MISTAKE_${mistake})
    endforeach()
endfunction()

add_model(private_lock revoker_only_fences cleared_token_counts_as_retired answers_while_busy)
add_model(run_queue revoker_only_fences demote_clears_first lanes_are_read_before_next
    growth_keeps_the_head thief_clears_every_bit)
add_model(take_processor barrier_is_always_skipped any_message_skips_the_barrier no_second_look)
add_model(idle monitor_is_no_backstop monitor_stays_dormant shared_adder_does_not_fence
    last_lookout_wakes_no_successor last_look_does_not_spin trade_drops_the_lookout
    threadless_processor_takes_no_last_look)
add_model(poller_ring ring_is_not_put_back flag_is_set_late)
add_model(claim claim_is_not_atomic timer_lets_go_before_claiming done_context_needs_no_claim
    resumes_before_the_switch)
add_model(guard taker_only_fences id_is_read_once new_record_clears_the_flag)

add_model_test(take_processor holds_without_barrier holds WITHOUT_BARRIER)
add_model_test(take_processor finds_machine_does_not_fence fails
    WITHOUT_BARRIER MISTAKE_machine_does_not_fence)
add_model_test(take_processor holds_when_the_barrier_is_refused holds BARRIER_REFUSED)
add_model_test(take_processor finds_no_wait_for_the_change fails BARRIER_REFUSED MISTAKE_no_wait_for_the_change)
add_model_test(guard holds_without_barrier holds WITHOUT_BARRIER)
