# The package is assembled in build/python/flyc, so PYTHONPATH=build/python imports it.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_path(FLYC_PYBIND11_INCLUDE_DIR pybind11/pybind11.h REQUIRED
          HINTS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES pybind11/include)
find_path(FLYC_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/flyc)
file(MAKE_DIRECTORY ${package})
file(GLOB python_files CONFIGURE_DEPENDS flyc/*.py flyc/*.pyi flyc/py.typed)
foreach(file IN LISTS python_files ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib
                                         ${PROJECT_BINARY_DIR}/include)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

add_custom_target(flyc_python)

# flyc_add_python_module(NAME SOURCES ... USES ...): the extension module flyc.NAME.
function(flyc_add_python_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  set(target flyc_python${name})
  Python3_add_library(${target} MODULE WITH_SOABI ${arg_SOURCES})
  target_include_directories(${target} SYSTEM PRIVATE ${FLYC_PYBIND11_INCLUDE_DIR}
                                                      ${FLYC_DLPACK_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE FLYC_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${target} PRIVATE flyc_internal ${arg_USES})
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${package}
    INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
  install(TARGETS ${target} LIBRARY DESTINATION . COMPONENT wheel EXCLUDE_FROM_ALL)
  add_dependencies(flyc_python ${target})
endfunction()

flyc_add_python_module(_runtime
  SOURCES src/Arena.cpp src/Artifacts.cpp src/Call.cpp src/HostHelpers.cpp src/Launcher.cpp
          src/MegaMoe.cpp src/RuntimeModule.cpp src/Tensor.cpp
  USES flyc_runtime flyc_kernels_host)
if(TARGET flyc_kernels)
  flyc_add_python_module(_compiler
    SOURCES src/CompilerModule.cpp src/Inspection.cpp
    USES flyc flyc_kernels)
endif()

# What a wheel holds besides the ordinary installation.
add_custom_target(flyc_wheel_contents)
add_dependencies(flyc_wheel_contents flyc_python flyc_cli)
if(FLYC_COMPILER)
  include(StaticLlvm.cmake)
  foreach(library IN ITEMS flyc flyc_hipemu)
    if(TARGET ${library})
      flyc_add_self_contained_copy(${library})
    endif()
  endforeach()
endif()
