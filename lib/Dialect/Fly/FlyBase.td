// The fly dialect, its types and its attributes.
#ifndef FLY_BASE
#define FLY_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Fly_Dialect : Dialect {
  let name = "fly";
  let cppNamespace = "::fly";
  let summary = "GPU kernels on tiles and threads";
  let description = [{
    A `fly.program` declares what the caller passes and the kernels that run on it. Memory is
    reached through views. A value is a scalar or a vector in each thread, or a tile: a `tensor`
    whose `#fly.dist` says which thread holds which element. `arith`, `math` and `scf` do the rest.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Fly_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(cases),
                           I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::fly";
}

def Fly_Space : Fly_Enum<"Space", "a memory", ["Global", "Shared"]>;
def Fly_Role : Fly_Enum<"Role", "what a tensor is for", ["In", "Out", "InOut", "Workspace"]>;
def Fly_IdKind : Fly_Enum<"IdKind", "a position", ["Block", "Wave", "Lane", "Thread"]>;
def Fly_AccessMode : Fly_Enum<"AccessMode", "the instructions that an access uses",
                              ["Automatic", "Buffer", "Scalar", "Transposing"]>;
def Fly_CopyPath : Fly_Enum<"CopyPath", "how a copy reaches shared memory",
                            ["Automatic", "Dma", "Registers"]>;
def Fly_Combine : Fly_Enum<"Combine", "a reduction", ["Add", "Min", "Max", "UMin", "UMax"]>;
def Fly_AtomicKind : Fly_Enum<"AtomicKind", "an atomic operation",
    ["Load", "Store", "Add", "Min", "Max", "UMin", "UMax", "And", "Or", "Xor", "Swap", "Cas"]>;
def Fly_Ordering : Fly_Enum<"Ordering", "a memory ordering",
                            ["Relaxed", "Acquire", "Release", "AcqRel"]>;
def Fly_Scope : Fly_Enum<"Scope", "the threads that synchronise", ["Block", "Device", "System"]>;
def Fly_ShuffleKind : Fly_Enum<"ShuffleKind", "a source lane", ["Xor", "Lane", "First"]>;
def Fly_HintKind : Fly_Enum<"HintKind", "a hint",
    ["Priority", "Sleep", "Boundary", "Group", "Interleave", "Done"]>;

def Fly_DistAttr : AttrDef<Fly_Dialect, "Dist"> {
  let mnemonic = "dist";
  let summary = "Which thread holds which element of a tile";
  let description = [{
    Each mode is a count and the step that it takes through the tile, first mode fastest.

    ```mlir
    #fly.dist<registers [4:(0,1)], lanes [16:(1,0), 4:(0,4)], waves [2:(16,0), 2:(0,0)]>
    ```
  }];
  let parameters = (ins AttrParameter<"::flyc::Dist", "", "const ::flyc::Dist &">:$dist);
  let hasCustomAssemblyFormat = 1;
}

def Fly_LayoutAttr : AttrDef<Fly_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "A static map from coordinates to element offsets";
  let description = [{
    ```mlir
    #fly.layout<(128,64):(64,1), xor(3,3,4)>
    ```
  }];
  let parameters = (ins AttrParameter<"::flyc::Layout", "", "const ::flyc::Layout &">:$layout,
                        "::flyc::Swizzle":$swizzle);
  let hasCustomAssemblyFormat = 1;
}

def Fly_ViewType : TypeDef<Fly_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "A window on global or shared memory";
  let description = [{
    The operations that make a view give its layout and its bounds, so a view cannot be chosen at
    run time or carried round a loop.

    ```mlir
    !fly.view<global, ?x64xbf16>
    ```
  }];
  let parameters = (ins EnumParameter<Fly_Space>:$space, ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int getRank() const { return static_cast<int>(getShape().size()); }
    bool isShared() const { return getSpace() == Space::Shared; }
    bool hasStaticShape() const { return ::mlir::ShapedType::isStaticShape(getShape()); }
  }];
}

def Fly_VarType : TypeDef<Fly_Dialect, "Var"> {
  let mnemonic = "var";
  let summary = "A variable, which always ends up in registers";
  let parameters = (ins "::mlir::Type":$valueType);
  let assemblyFormat = "`<` $valueType `>`";
}

def Fly_Tile : Type<CPred<"::fly::isTile($_self)">, "a tile", "::mlir::RankedTensorType">;
def Fly_Data : Type<CPred<"::fly::isData($_self)">, "a scalar, a vector or a tile">;

#endif
