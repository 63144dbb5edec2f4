#include "Conversion/Passes.h"

#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlow.h>
#include <mlir/IR/Iterators.h>
#include <mlir/Rewrite/PatternApplicator.h>
#include <mlir/Transforms/DialectConversion.h>

#include <llvm/BinaryFormat/Dwarf.h>

namespace fly {
namespace {

/// LLVM keeps a location only if it has a scope, in the location's own file.
void addLineScopes(LLVM::LLVMFuncOp function) {
  MLIRContext *context = function.getContext();
  const auto start = function.getLoc()->findInstanceOf<FileLineColLoc>();
  if (!start)
    return;
  const bool isPtx = function.getCConv() == LLVM::CConv::PTX_Kernel;
  auto fileOf = [&](FileLineColLoc loc) {
    std::string path = loc.getFilename().str();
    // NVIDIA's assembler ends a string even at a quote that is escaped.
    if (isPtx)
      llvm::replace(path, '"', '\'');
    return LLVM::DIFileAttr::get(context, path, "");
  };
  auto unique = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
  // Line tables would mark PTX as a debug build, which the driver does not optimise.
  const auto kind =
      isPtx ? LLVM::DIEmissionKind::DebugDirectivesOnly : LLVM::DIEmissionKind::LineTablesOnly;
  const auto unit = LLVM::DICompileUnitAttr::get(unique(), llvm::dwarf::DW_LANG_C, fileOf(start),
                                                 StringAttr::get(context, "flyc"), true, kind);
  const auto subprogram = LLVM::DISubprogramAttr::get(
      context, unique(), unit, fileOf(start), function.getNameAttr(), function.getNameAttr(),
      fileOf(start), start.getLine(), start.getLine(),
      LLVM::DISubprogramFlags::Definition | LLVM::DISubprogramFlags::Optimized,
      LLVM::DISubroutineTypeAttr::get(context, llvm::dwarf::DW_CC_normal, {}), {}, {});
  function->setLoc(FusedLoc::get(context, {start}, subprogram));

  DenseMap<Location, LocationAttr> scoped;
  function.getBody().walk([&](Operation *op) {
    LocationAttr &loc = scoped[op->getLoc()];
    if (!loc) {
      auto line = op->getLoc()->findInstanceOf<FileLineColLoc>();
      line = line ? line : start;
      loc = FusedLoc::get(context, {line},
                          LLVM::DILexicalBlockFileAttr::get(context, subprogram, fileOf(line), 0));
    }
    op->setLoc(loc);
  });
}

/// Each loop or branch splits its block and moves all that follows it, so the last goes first.
void lowerControlFlow(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  const FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();

  SmallVector<Operation *> lastFirst;
  module.walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
    if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
      lastFirst.push_back(op);
  });
  PatternRewriter rewriter(module.getContext());
  for (Operation *op : lastFirst)
    if (failed(applicator.matchAndRewrite(op, rewriter)))
      failAt(op->getLoc(), "this loop or branch could not be lowered to LLVM");
}

} // namespace

void registerLoweredDialects(DialectRegistry &registry) {
  registry.insert<cf::ControlFlowDialect, LLVM::LLVMDialect, ROCDL::ROCDLDialect>();
}

void convertToLlvm(ModuleOp module) {
  MLIRContext *context = module.getContext();
  lowerControlFlow(module);
  const LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);

  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect, ROCDL::ROCDLDialect>();
  target.addLegalOp<ModuleOp>();
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  if (failed(applyFullConversion(module, target, std::move(patterns), config)))
    failAt(module.getLoc(), "some operations could not be lowered to LLVM");
  for (LLVM::LLVMFuncOp function : module.getOps<LLVM::LLVMFuncOp>())
    addLineScopes(function);
}

} // namespace fly
