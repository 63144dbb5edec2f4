find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

if(FLYC_COMPILER)
  find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
  if(NOT LLVM_VERSION_MAJOR EQUAL 22)
    message(FATAL_ERROR "flyc needs MLIR 22, but ${MLIR_DIR} is version ${LLVM_VERSION_MAJOR}. "
                        "Set MLIR_DIR, or build the runtime alone with -DFLYC_COMPILER=OFF.")
  endif()
  find_package(LLD REQUIRED CONFIG HINTS ${LLVM_DIR}/../lld)
  list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
  include(TableGen)
  include(AddLLVM)
  include(AddMLIR)

  add_library(flyc_llvm INTERFACE)
  target_include_directories(flyc_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
  target_link_libraries(flyc_llvm INTERFACE LLVM)
endif()

if(FLYC_TESTS)
  find_package(GTest REQUIRED)
endif()
