# A project of its own, because libFuzzer needs clang. It compiles only the parsers.
cmake_minimum_required(VERSION 3.20)
project(keepwatch_fuzz LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(ROOT ${PROJECT_SOURCE_DIR}/../..)

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET gmp libcjson libsodium libutf8proc nettle yaml-0.1)

# The arena guards its allocations under gcc's name for ASan, which clang does not define.
add_compile_definitions(_GNU_SOURCE __SANITIZE_ADDRESS__)
add_compile_options(-gline-tables-only -ffunction-sections -fsanitize=fuzzer-no-link,address,undefined
  -fno-sanitize-recover=all)
# Without PIE, as clang 14's ASan can fail to start on kernels that randomise addresses widely.
add_link_options(-fsanitize=fuzzer,address,undefined -no-pie -Wl,--gc-sections,-z,start-stop-gc)

file(GLOB SOURCES CONFIGURE_DEPENDS ${ROOT}/src/base/*.c ${ROOT}/src/evm/*.c
  ${ROOT}/src/expr/*.c ${ROOT}/src/profile/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/file\\.c$")
add_library(parsers STATIC ${SOURCES} ${ROOT}/src/chain/objects.c
  ${ROOT}/src/cli/when.c ${ROOT}/src/keeper/job_names.c
  ${ROOT}/src/signer/aws_formats.c ${ROOT}/src/deployment/identity.c
  ${ROOT}/src/monitor/alerts.c ${ROOT}/src/monitor/alerts_json.c ${ROOT}/src/monitor/health.c
  ${ROOT}/src/monitor/result.c ${ROOT}/src/outbox/destinations/wording.c profile_world.c)
# Their loops add 0 to the NULL of an empty list, which clang reports and gcc does not.
set_source_files_properties(${ROOT}/src/monitor/alerts.c ${ROOT}/src/monitor/alerts_json.c
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
target_include_directories(parsers PUBLIC ${ROOT}/src)
target_link_libraries(parsers PUBLIC PkgConfig::LIBRARIES m)

file(GLOB FUZZERS CONFIGURE_DEPENDS *_fuzz.c)
foreach(source ${FUZZERS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} parsers)
endforeach()
