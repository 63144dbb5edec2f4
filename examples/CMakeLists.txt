if(NOT FLYC_COMPILER)
  return()
endif()

# flyc_add_example(NAME): builds NAME.cpp, which checks its own result and so is also a test.
function(flyc_add_example name)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE flyc_kernels)
  add_dependencies(example_${name} flyc_hipemu)
  if(FLYC_TESTS)
    add_test(NAME Example.${name} COMMAND example_${name})
  endif()
endfunction()

flyc_add_example(moe_decode)
flyc_add_example(mxfp4_gemm)

add_subdirectory(own_kernel)
if(FLYC_TESTS)
  add_test(NAME Example.own_kernel COMMAND example_own_kernel)
  set_tests_properties(Example.own_kernel PROPERTIES ENVIRONMENT FLYC_EMULATE=gfx950)
endif()
flyc_add_example(tiled_gemm)
flyc_add_example(vector_add)
