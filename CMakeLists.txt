cmake_minimum_required(VERSION 3.20)
project(keepwatch VERSION 0.2.0 LANGUAGES C)

option(KEEPWATCH_CHECKED "Build with sanitizers, warnings as errors and the unit tests" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  gmp libcjson libcurl libmicrohttpd libpq libsecp256k1 libsodium libutf8proc nettle sqlite3
  yaml-0.1)
find_library(WSLAY wslay REQUIRED) # It ships no pkg-config file.

add_compile_definitions(_GNU_SOURCE KEEPWATCH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# Threads get glibc's usual stack on musl too, whose own is 128 KiB.
add_link_options(-Wl,-z,stack-size=8388608)
if(KEEPWATCH_CHECKED)
  add_compile_options(-Werror -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  # Fortified calls have other names, and would pass by the sanitizers and the simulator.
  add_compile_options(-U_FORTIFY_SOURCE)
else()
  # In front, so that a packager's CFLAGS win.
  string(PREPEND CMAKE_C_FLAGS "-O2 -g -fstack-protector-strong ")
  if(NOT CMAKE_C_FLAGS MATCHES "_FORTIFY_SOURCE")
    string(PREPEND CMAKE_C_FLAGS "-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 ")
  endif()
  # The check links through a static library, as the build does.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT HAS_LTO)
  if(HAS_LTO AND NOT CMAKE_C_FLAGS MATCHES "-fno-lto")
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
  endif()
  add_link_options(-Wl,--as-needed,-z,relro,-z,now)
endif()

file(GLOB_RECURSE EMBEDDED CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  profiles/*.yaml deployments/*.json src/*.json src/*.sql src/*.html src/*.css src/*.js src/*.txt)
list(TRANSFORM EMBEDDED PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE EMBEDDED_PATHS)
add_custom_command(OUTPUT embedded_files.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${EMBEDDED}" -DOUTPUT=${PROJECT_BINARY_DIR}/embedded_files.c
          -P cmake/embed.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DEPENDS cmake/embed.cmake ${EMBEDDED_PATHS} VERBATIM)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/cli/main\\.c$")
add_library(engine STATIC ${SOURCES} embedded_files.c)
target_include_directories(engine PUBLIC src)
target_link_libraries(engine PUBLIC PkgConfig::LIBRARIES ${WSLAY} Threads::Threads m)
target_compile_options(engine PRIVATE
  -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  # Enums name our integer constants. In C these are ints, and exact as doubles.
  $<$<C_COMPILER_ID:Clang>:-Wno-enum-float-conversion>)

add_executable(keepwatch src/cli/main.c)
target_link_libraries(keepwatch engine)

if(KEEPWATCH_CHECKED)
  enable_testing()
  add_subdirectory(tests)
else()
  add_subdirectory(packaging)
endif()
