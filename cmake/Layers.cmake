if(fmt_VERSION MATCHES "^9\\.")
  add_library(flyc_fmt STATIC ${PROJECT_SOURCE_DIR}/lib/Support/Fmt.cpp)
  target_include_directories(flyc_fmt SYSTEM PUBLIC
    $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  # Slower to build, but Fmt.cpp names internals that change between versions.
  add_library(flyc_fmt INTERFACE)
  target_link_libraries(flyc_fmt INTERFACE fmt::fmt-header-only)
endif()

# The headers that everything inside the project sees: <flyc/X.h> and "Layer/X.h".
add_library(flyc_internal INTERFACE)
target_include_directories(flyc_internal INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                   ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(flyc_internal INTERFACE flyc_fmt)
if(FLYC_SANITIZER)
  target_sources(flyc_internal INTERFACE
    $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${PROJECT_SOURCE_DIR}/lib/Support/SanitizerOptions.cpp>)
endif()

# flyc_add_layer(NAME SOURCES ... [USES ...]): one layer, as objects for a shared library to hold.
function(flyc_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} OBJECT ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC flyc_internal ${arg_USES})
endfunction()

# flyc_add_shared_library(NAME LAYERS ... [USES ...]): exports no symbol of a static dependency.
function(flyc_add_shared_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LAYERS;USES")
  add_library(${name} SHARED)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE ${arg_LAYERS} PUBLIC ${arg_USES})
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  # A sanitizer's runtime is in the program.
  if(NOT FLYC_SANITIZER)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

# flyc_add_unit_test(NAME SOURCES ... [USES ...]): a GoogleTest program, each case a CTest test.
function(flyc_add_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_link_libraries(${name} PRIVATE flyc_internal ${arg_USES} GTest::gmock GTest::gtest_main)
  # Optimising the tests' own code costs more time than it saves.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
  include(GoogleTest)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

# flyc_add_python_test(NAME FILE [ENVIRONMENT ...]): one pytest run as a CTest test. It finds the
# programs and libraries under FLYC_BUILD_DIR.
function(flyc_add_python_test name file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ENVIRONMENT")
  add_test(NAME ${name}
           COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -rsfE -p no:cacheprovider
                   ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_property(TEST ${name} PROPERTY ENVIRONMENT FLYC_BUILD_DIR=${PROJECT_BINARY_DIR}
                                                 ${arg_ENVIRONMENT})
endfunction()
