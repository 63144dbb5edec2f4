# Language, warnings and build speed, for every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Only what the public headers declare is exported; they raise the visibility themselves.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections
                    -fdata-sections)
# The compile cache knows a build of the compiler by its libraries' build ids.
add_link_options(LINKER:--gc-sections LINKER:--build-id=sha1)

set(FLYC_LINKER "" CACHE STRING "The host linker, as -fuse-ld names it; empty for the default")
if(FLYC_LINKER)
  add_link_options(-fuse-ld=${FLYC_LINKER})
endif()

if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Without the timestamp, ccache can reuse a precompiled header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

find_program(FLYC_CCACHE ccache)
if(FLYC_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${FLYC_CCACHE})
endif()
