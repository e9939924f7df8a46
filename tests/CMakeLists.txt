pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Every other C file in unit/ is a fixture that any test may use.
file(GLOB_RECURSE FIXTURES CONFIGURE_DEPENDS unit/*.c)
list(FILTER FIXTURES EXCLUDE REGEX "_test\\.c$")
add_library(fixtures STATIC ${FIXTURES})
target_include_directories(fixtures PUBLIC unit)
target_link_libraries(fixtures PUBLIC engine PkgConfig::CMOCKA)

file(GLOB_RECURSE TESTS CONFIGURE_DEPENDS unit/*_test.c)
list(FILTER TESTS EXCLUDE REGEX "/simulator_test\\.c$")
foreach(source ${TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} fixtures)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# Programs that the end-to-end tests drive.
file(GLOB TOOLS CONFIGURE_DEPENDS tools/*.c)
foreach(source ${TOOLS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} engine)
endforeach()

# fuzz/ has its own build. This target only tells clang-tidy how its files compile.
file(GLOB FUZZERS CONFIGURE_DEPENDS fuzz/*.c)
add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ${FUZZERS})
target_link_libraries(fuzzers engine)

# The simulators run the real commands. The linker gives them another clock, network and disk.
add_library(simulated INTERFACE)
foreach(name clock_gettime poll stop_catch_signals
    pthread_cond_broadcast pthread_cond_signal pthread_cond_timedwait pthread_cond_wait
    pthread_create pthread_join pthread_mutex_lock pthread_mutex_unlock
    http_create server_start server_stop store_close store_open)
  target_link_options(simulated INTERFACE -Wl,--wrap=${name})
endforeach()
target_link_libraries(simulated INTERFACE fixtures)

function(add_simulator kind count)
  set(name ${kind}_simulator_test)
  add_executable(${name} unit/simulator/simulator_test.c)
  target_compile_definitions(${name} PRIVATE HISTORY=sim_${kind}_history HISTORY_COUNT=${count})
  target_link_libraries(${name} fixtures simulated ${ARGN})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

add_simulator(keeper 250 -Wl,--wrap=keeper_pass)
add_simulator(relay 120)
add_simulator(timing 1000)
add_simulator(logs 60)
add_simulator(outside 100)

# A copy of one source file with a fault put in, which the simulator must catch by the given rule.
function(add_broken name service source right wrong rule)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${source})
  file(READ ${PROJECT_SOURCE_DIR}/${source} text)
  if(NOT text MATCHES "${right}")
    message(WARNING "${name} will fail: ${source} no longer has the line that it changes")
  endif()
  string(REGEX REPLACE "${right}" "${wrong}" text "${text}")
  file(GENERATE OUTPUT ${name}.c CONTENT "${text}")
  add_executable(${name} unit/simulator/simulator_test.c ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  target_compile_definitions(${name} PRIVATE "BROKEN_RULE=\"${rule}\""
    $<TARGET_PROPERTY:${service}_simulator_test,COMPILE_DEFINITIONS>)
  target_link_libraries(${name} $<TARGET_PROPERTY:${service}_simulator_test,LINK_LIBRARIES>)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_broken(broken_keeper_test keeper src/sender/sender.c
  "if \\([^\n]*!commit\\("
  "if (broadcast(sender, round, orders, attempts, count, err)) \\0" "not journaled")
add_broken(broken_gas_test keeper src/evm/gas_probe.c
  "\\(int64_t\\)(used|needed|limit)" "(int64_t)wei_min(\\1, 60000)" "what was simulated")
add_broken(broken_overdue_test keeper src/keeper/job_rows.c
  "sql_integer\\(status->undone_ms\\)" "sql_integer(0)" "is overdue")
add_broken(broken_outage_test timing src/chain/block_timing.c
  "\\(struct rule\\){chain->block_time, step_s}" "(struct rule){BLOCK_TIME_SLOTS, step_s}" "s early")
add_broken(broken_clock_test timing src/chain/block_timing.c
  "return MIN\\(time, seen->pending_time\\)" "return time" "s early")
add_broken(broken_slots_test timing src/chain/block_timing.c
  " \\|\\| !run->has_empty_block" "" "s early")
add_broken(broken_logs_test logs src/keeper/candidates.c
  "last\\.has_run \\|\\| last\\.failures" "last.failures" "served twice")
add_broken(broken_answers_test outside src/expr/eval_api.c
  "json_member\\(frame->pinned, name\\)" "NULL" "replaced for a new answer")
add_broken(broken_relay_test relay src/outbox/destinations/telegram.c
  "\\.send = " ".key_lifetime_ms = KEY_LASTS, .send = " "posted twice")
