# Makes the wheel from a build tree that already exists, and compiles nothing again:
#
#   pip wheel . -C cmake.source-dir=python/prebuilt -C cmake.define.FLYC_BUILD_DIR=$PWD/build
cmake_minimum_required(VERSION 3.25)
project(flyc_wheel LANGUAGES NONE)

if(NOT EXISTS "${FLYC_BUILD_DIR}/python/cmake_install.cmake")
  message(FATAL_ERROR "FLYC_BUILD_DIR must be the absolute path of a build with FLYC_PYTHON=ON")
endif()
load_cache(${FLYC_BUILD_DIR} READ_WITH_PREFIX tree_ CMAKE_COMMAND)

add_custom_target(flyc_wheel_contents
  COMMAND ${tree_CMAKE_COMMAND} --build ${FLYC_BUILD_DIR} --target flyc_wheel_contents)
foreach(component IN ITEMS Unspecified wheel)
  install(CODE "
    execute_process(COMMAND \"${tree_CMAKE_COMMAND}\" --install \"${FLYC_BUILD_DIR}\" --strip
                            --component ${component} --prefix \"\${CMAKE_INSTALL_PREFIX}\"
                    COMMAND_ERROR_IS_FATAL ANY)"
    COMPONENT ${component})
endforeach()
