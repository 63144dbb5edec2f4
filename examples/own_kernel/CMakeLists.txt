# A project of its own:   cmake -B build -DCMAKE_PREFIX_PATH=where/flyc/is && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(own_kernel LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(flyc 0.1 REQUIRED COMPONENTS compiler)
endif()

flyc_add_kernel(axpy INPUT axpy.cpp ARCHS gfx942 gfx950 gfx1201 gfx1250 SETTINGS waves=2)

add_executable(example_own_kernel main.cpp)
target_link_libraries(example_own_kernel PRIVATE axpy)
