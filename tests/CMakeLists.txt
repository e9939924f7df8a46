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
