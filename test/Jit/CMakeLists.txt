add_library(sample_kernels MODULE ../SampleKernels.cpp)
target_link_libraries(sample_kernels PRIVATE flyc)
target_compile_options(sample_kernels PRIVATE -O0)
set_target_properties(sample_kernels PROPERTIES
                      PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/lib)

flyc_add_kernel(two_steps INPUT ../SampleKernels.cpp KERNEL two_steps
                ARCHS gfx942 gfx950 gfx1201 gfx1250 OPTIONS --no-cache --strict)
set_source_files_properties(CallFromC.c PROPERTIES COMPILE_OPTIONS "-std=c99;-pedantic;-Werror")

flyc_add_unit_test(jit_test
  SOURCES
    CacheTest.cpp
    CallFromC.c
    ComgrTest.cpp
    HeaderTest.cpp
    PluginTest.cpp
    TrialTest.cpp
  USES flyc flyc_kernels two_steps ${CMAKE_DL_LIBS})
target_compile_definitions(jit_test PRIVATE FLYC_SAMPLE_KERNELS="$<TARGET_FILE:sample_kernels>")
add_dependencies(jit_test sample_kernels flyc_hipemu)
