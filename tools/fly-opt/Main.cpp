// Runs the compiler's passes one at a time on dialect text.
#include "Conversion/Passes.h"

#include <mlir/Pass/PassRegistry.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

namespace {

using namespace fly;

/// Runs a function on each program of a module.
class FunctionAsPass : public OperationPass<ModuleOp> {
public:
  explicit FunctionAsPass(const ProgramPass &pass)
      : OperationPass(TypeID::getFromOpaquePointer(&pass)), pass(pass) {}

  StringRef getName() const override { return pass.name; }
  StringRef getArgument() const override { return pass.name; }
  StringRef getDescription() const override { return pass.summary; }
  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<FunctionAsPass>(pass);
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    registerLoweredDialects(registry);
  }

  void runOnOperation() override {
    try {
      for (const ProgramOp program : llvm::to_vector(getOperation().getOps<ProgramOp>()))
        pass.run(program);
    } catch (const OpError &error) {
      emitError(error.loc) << error.message;
      signalPassFailure();
    }
  }

private:
  const ProgramPass &pass;
};

constexpr ProgramPass wholePipeline{"fly-to-rocdl",
                                    "Run every pass, down to the LLVM dialect with ROCDL or NVVM",
                                    [](ProgramOp program) { lowerToLlvm(program); }};

} // namespace

int main(int argc, char **argv) {
  for (const ProgramPass &pass : programPasses())
    registerPass([&] { return std::make_unique<FunctionAsPass>(pass); });
  registerPass([] { return std::make_unique<FunctionAsPass>(wholePipeline); });
  DialectRegistry registry;
  registry.insert<FlyDialect, arith::ArithDialect, math::MathDialect, scf::SCFDialect>();
  registerLoweredDialects(registry);
  return asMainReturnCode(MlirOptMain(argc, argv, "flyc's pass driver\n", registry));
}
