pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Every other C file in unit/ is a fixture that any test may use.
file(GLOB_RECURSE FIXTURES CONFIGURE_DEPENDS unit/*.c)
list(FILTER FIXTURES EXCLUDE REGEX "_test\\.c$")
add_library(fixtures STATIC ${FIXTURES})
target_include_directories(fixtures PUBLIC unit)
target_link_libraries(fixtures PUBLIC engine PkgConfig::CMOCKA)

file(GLOB_RECURSE TESTS CONFIGURE_DEPENDS unit/*_test.c)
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

# The simulator must catch a keeper that sends before it commits: here those two lines are swapped.
set(SEND_SOURCE ${PROJECT_SOURCE_DIR}/src/sender/sender.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${SEND_SOURCE})
file(READ ${SEND_SOURCE} right)
string(REGEX REPLACE "(    if \\(!commit\\([^\n]*\n)(    broadcast\\([^\n]*\n)" "\\2\\1" broken
  "${right}")
file(GENERATE OUTPUT broken_send.c CONTENT "${broken}")
add_executable(broken_keeper_test unit/simulator/simulator_test.c
  ${CMAKE_CURRENT_BINARY_DIR}/broken_send.c)
target_compile_definitions(broken_keeper_test PRIVATE SENDS_BEFORE_COMMIT)
target_link_libraries(broken_keeper_test fixtures)
add_test(NAME broken_keeper_test COMMAND broken_keeper_test)
