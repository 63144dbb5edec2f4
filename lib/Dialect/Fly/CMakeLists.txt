include_directories(SYSTEM ${MLIR_INCLUDE_DIRS})
set(LLVM_TARGET_DEFINITIONS FlyOps.td)
mlir_tablegen(FlyDialect.h.inc -gen-dialect-decls -dialect=fly)
mlir_tablegen(FlyDialect.cpp.inc -gen-dialect-defs -dialect=fly)
mlir_tablegen(FlyEnums.h.inc -gen-enum-decls)
mlir_tablegen(FlyEnums.cpp.inc -gen-enum-defs)
mlir_tablegen(FlyAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=fly)
mlir_tablegen(FlyAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=fly)
mlir_tablegen(FlyTypes.h.inc -gen-typedef-decls -typedefs-dialect=fly)
mlir_tablegen(FlyTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=fly)
mlir_tablegen(FlyOps.h.inc -gen-op-decls)
mlir_tablegen(FlyOps.cpp.inc -gen-op-defs)
add_custom_target(flyc_tablegen DEPENDS ${TABLEGEN_OUTPUT})

add_library(flyc_mlir INTERFACE)
target_include_directories(flyc_mlir SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(flyc_mlir INTERFACE
  MLIRArithDialect MLIRMathDialect MLIRROCDLDialect MLIRSCFDialect flyc_llvm)
add_dependencies(flyc_mlir flyc_tablegen)

flyc_add_layer(flyc_dialect
  SOURCES
    CheckTarget.cpp
    Diagnostics.cpp
    Dialect.cpp
    Facts.cpp
    Fly.cpp
    Host.cpp
    MmaSteps.cpp
    PlaceShared.cpp
    PromoteVars.cpp
    Rewrite.cpp
    VerifyMemory.cpp
    VerifyProgram.cpp
    VerifyRegisters.cpp
  USES flyc_mlir)
# The layers above reuse it.
target_precompile_headers(flyc_dialect PRIVATE Mlir.h)
