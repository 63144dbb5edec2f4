find_program(FLYC_LIT NAMES lit llvm-lit lit.py
             HINTS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_TOOLS_BINARY_DIR}/../build/utils/lit REQUIRED)
foreach(suite Dialect Conversion CodeGen)
  add_test(NAME Lit.${suite}
           COMMAND ${FLYC_LIT} -sv -Dbuild=${PROJECT_BINARY_DIR}
                   -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR} ${PROJECT_SOURCE_DIR}/test/${suite})
endforeach()
