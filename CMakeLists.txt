cmake_minimum_required(VERSION 3.22)
project(troupe VERSION 0.6.0 LANGUAGES CXX)

option(TROUPE_WERROR "Treat warnings as errors" OFF)
option(TROUPE_SANITIZE "Build with ASan and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  # Assertions stay on: a node that has broken an invariant must not go on writing.
  add_compile_options($<IF:$<BOOL:${TROUPE_SANITIZE}>,-O1,-O2> -g1)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wno-missing-field-initializers
                    $<$<BOOL:${TROUPE_WERROR}>:-Werror>)
# GCC 12 raises these inside the standard library, on correct code.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")
if(TROUPE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
add_compile_definitions(MSGPACK_NO_BOOST TROUPE_VERSION="${PROJECT_VERSION}" SPDLOG_COMPILED_LIB SPDLOG_SHARED_LIB
                        SPDLOG_FMT_EXTERNAL FMT_SHARED)
include_directories(${PROJECT_SOURCE_DIR})

foreach(package absl fmt simdjson spdlog yaml-cpp OpenSSL Threads ZLIB)
  find_package(${package} REQUIRED)
endforeach()
foreach(library caf_core caf_io csv curl edit lmdb mimalloc prometheus-cpp-core rdkafka re2 xxhash zstd)
  find_library(${library}_LIBRARY ${library} REQUIRED)
endforeach()

# Statically, so that the binary runs where the distribution's own raft is too old.
find_package(PkgConfig REQUIRED)
pkg_check_modules(RAFT REQUIRED raft>=0.22)
find_library(raft_LIBRARY libraft.a HINTS ${RAFT_LIBDIR} REQUIRED)

# The build of Lua that unwinds with C++ exceptions.
pkg_check_modules(LUA REQUIRED lua5.4-c++)
pkg_check_modules(HTTPLIB REQUIRED cpp-httplib)
find_library(httplib_LIBRARY cpp-httplib HINTS ${HTTPLIB_LIBDIR} REQUIRED)
set_source_files_properties(runtime/gateway/http_call.cpp runtime/gateway/http_door.cpp runtime/gateway/http_server.cpp tests/support/web_sink.cpp PROPERTIES
                            COMPILE_OPTIONS "${HTTPLIB_CFLAGS_OTHER}" SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(schemas/script.cpp PROPERTIES INCLUDE_DIRECTORIES "${LUA_INCLUDE_DIRS}")

# Every source file under the folders belongs to the target, but for the program's main.
function(troupe_sources target)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  list(REMOVE_ITEM files ${PROJECT_SOURCE_DIR}/runtime/cli/main.cpp)
  target_sources(${target} PRIVATE ${files})
endfunction()

add_library(schemas STATIC)
troupe_sources(schemas schemas)
target_link_libraries(schemas PUBLIC absl::flat_hash_map absl::flat_hash_set absl::strings absl::time fmt::fmt
                      simdjson::simdjson yaml-cpp OpenSSL::Crypto ${LUA_LINK_LIBRARIES} ${csv_LIBRARY} ${rdkafka_LIBRARY} ${re2_LIBRARY} ${xxhash_LIBRARY} Threads::Threads)
target_precompile_headers(schemas PRIVATE <absl/container/flat_hash_map.h> <absl/functional/any_invocable.h>
                          <absl/time/time.h> <fmt/format.h> <algorithm> <chrono> <condition_variable> <deque>
                          <filesystem> <functional> <map> <memory> <mutex> <set> <thread> <variant>)

add_library(actors STATIC)
troupe_sources(actors actors)
target_link_libraries(actors PUBLIC schemas ZLIB::ZLIB ${zstd_LIBRARY})
target_precompile_headers(actors REUSE_FROM schemas)

add_library(runtime STATIC)
troupe_sources(runtime runtime/client runtime/cluster runtime/net runtime/observe runtime/rpc runtime/shard runtime/store)
target_link_libraries(runtime PUBLIC schemas spdlog::spdlog OpenSSL::SSL ${caf_io_LIBRARY} ${caf_core_LIBRARY}
                      ${curl_LIBRARY} ${lmdb_LIBRARY} ${prometheus-cpp-core_LIBRARY} ${raft_LIBRARY} ${zstd_LIBRARY})
target_precompile_headers(runtime REUSE_FROM schemas)

file(GLOB console_files CONFIGURE_DEPENDS runtime/observe/console/*.html runtime/observe/console/*.js
     runtime/observe/console/*.css runtime/observe/console/*.svg)
add_custom_command(OUTPUT console_files.cpp DEPENDS cmake/embed_console.cmake ${console_files} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=console_files.cpp "-DFILES=${console_files}"
                           -P ${PROJECT_SOURCE_DIR}/cmake/embed_console.cmake)

add_library(cli STATIC console_files.cpp)
troupe_sources(cli runtime/cli runtime/gateway)
target_link_libraries(cli PUBLIC actors runtime ${edit_LIBRARY} ${httplib_LIBRARY})
target_precompile_headers(cli REUSE_FROM schemas)

add_executable(troupe runtime/cli/main.cpp)
if(NOT TROUPE_SANITIZE)
  target_link_libraries(troupe PRIVATE -Wl,--no-as-needed ${mimalloc_LIBRARY} -Wl,--as-needed)
endif()
target_link_libraries(troupe PRIVATE cli)

# The client for other programs. It is shared, so that it can hide all but its one header's names.
add_library(troupe_client SHARED runtime/net/blocking_socket.cpp runtime/net/tls_channel.cpp runtime/rpc/client.cpp)
foreach(name calendar command_table commands endpoint error field framer json packer text token value)
  target_sources(troupe_client PRIVATE schemas/${name}.cpp)
endforeach()
troupe_sources(troupe_client client runtime/client)
set_target_properties(troupe_client PROPERTIES EXPORT_NAME client CXX_VISIBILITY_PRESET hidden VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(troupe_client INTERFACE cxx_std_17)
target_compile_options(troupe_client PRIVATE -ffunction-sections -fdata-sections)
target_include_directories(troupe_client INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client>)
target_link_options(troupe_client PRIVATE LINKER:--gc-sections,--as-needed,--no-undefined
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/client/exports.map)
target_link_libraries(troupe_client PRIVATE absl::btree absl::flat_hash_map absl::strings absl::time fmt::fmt simdjson::simdjson
                      OpenSSL::SSL ${xxhash_LIBRARY})
add_library(troupe::client ALIAS troupe_client)

include(packaging/install.cmake)

add_library(test_support STATIC EXCLUDE_FROM_ALL)
troupe_sources(test_support tests/support)
target_link_libraries(test_support PUBLIC cli troupe::client)
target_compile_definitions(test_support PUBLIC TROUPE_BINARY="$<TARGET_FILE:troupe>" TROUPE_SOURCE="${PROJECT_SOURCE_DIR}")

add_library(simulation OBJECT EXCLUDE_FROM_ALL tests/main.cpp)
troupe_sources(simulation tests/simulation)
target_link_libraries(simulation PUBLIC test_support)

add_executable(troupe_bench EXCLUDE_FROM_ALL)
troupe_sources(troupe_bench bench)
target_link_libraries(troupe_bench PRIVATE test_support)

file(GLOB test_files CONFIGURE_DEPENDS tests/*_test.cpp)
add_executable(troupe_tests EXCLUDE_FROM_ALL ${test_files})
target_link_libraries(troupe_tests PRIVATE simulation)
add_dependencies(test_support troupe)

if(CMAKE_CXX_FLAGS MATCHES fuzzer)
  foreach(name eterm parsers requests)
    add_executable(fuzz_${name} tests/fuzz/${name}.cpp)
    target_link_libraries(fuzz_${name} PRIVATE $<IF:$<STREQUAL:${name},requests>,cli,actors> -fsanitize=fuzzer)
  endforeach()
endif()

# The simulation with one safeguard taken out of a copy of the source, which it must then catch.
function(troupe_mutant name source safeguard replacement)
  add_custom_command(OUTPUT mutant_${name}.cpp DEPENDS ${source} VERBATIM
                     COMMAND sed "s/${safeguard}/${replacement}/" ${PROJECT_SOURCE_DIR}/${source} > mutant_${name}.cpp)
  add_executable(mutant_${name} EXCLUDE_FROM_ALL mutant_${name}.cpp)
  target_link_libraries(mutant_${name} PRIVATE simulation)
  target_compile_options(mutant_${name} PRIVATE -w)
endfunction()
troupe_mutant(epoch runtime/shard/replicator_copy.cpp "era < held.log.promised" false)
troupe_mutant(lease runtime/cluster/control.cpp "watch_.lease_end() : instant::min()" "never : instant::min()")
troupe_mutant(sync runtime/shard/replicator.cpp "unwritten_.push_back(std::move(record))"
              "record.why == unwritten::purpose::copy ? acknowledge(record) : void(), &")

target_compile_options(troupe_tests PRIVATE -O0)
target_precompile_headers(troupe_tests PRIVATE <absl/container/flat_hash_map.h> <absl/time/time.h> <fmt/format.h>
                          <filesystem> <functional> <map> <random> <set> <thread>)
