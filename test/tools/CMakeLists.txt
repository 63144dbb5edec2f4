set(topics layers layout tune_nvidia usage)
if(FLYC_COMPILER)
  list(APPEND topics cache check compatibility compile doctor estimate goldens hazards list mega_moe
                     manual names nvidia package plugins run stats text tune vendor_check)
else()
  list(APPEND topics without_compiler)
endif()
foreach(topic IN LISTS topics)
  flyc_add_python_test(tools.${topic} test_${topic}.py)
endforeach()
if(FLYC_COMPILER)
  set_property(TEST tools.check tools.estimate tools.hazards tools.manual tools.names
                    tools.stats tools.vendor_check
               APPEND PROPERTY ENVIRONMENT FLYC_LLVM_BIN=${LLVM_TOOLS_BINARY_DIR})
endif()
