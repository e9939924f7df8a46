cmake_minimum_required(VERSION 3.20)
project(keepwatch VERSION 0.1.0 LANGUAGES C)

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
if(KEEPWATCH_CHECKED)
  add_compile_options(-Werror -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
else()
  # In front, so that a packager's CFLAGS win.
  string(PREPEND CMAKE_C_FLAGS "-O2 -g -flto=auto -fstack-protector-strong -D_FORTIFY_SOURCE=2 ")
  add_link_options(-Wl,--as-needed,-z,relro,-z,now)
endif()

file(GLOB_RECURSE EMBEDDED CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  profiles/*.yaml deployments/*.json src/*.sql src/*.html src/*.css src/*.js src/*.txt)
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
  -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla)

add_executable(keepwatch src/cli/main.c)
target_link_libraries(keepwatch engine)

if(KEEPWATCH_CHECKED)
  enable_testing()
  add_subdirectory(tests)
else()
  add_subdirectory(packaging)
endif()
