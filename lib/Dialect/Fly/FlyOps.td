// The operations of the fly dialect.
#ifndef FLY_OPS
#define FLY_OPS

include "FlyBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Fly_Op<string mnemonic, list<Trait> traits = []> : Op<Fly_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
}

class Fly_HostOp<string mnemonic, list<Trait> traits = []>
    : Fly_Op<mnemonic, traits # [HasParent<"ProgramOp">]>;

// The result prints under the name that the author gave it.
class Fly_NamedOp<string mnemonic, list<Trait> traits = []>
    : Fly_Op<mnemonic,
             traits # [DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      setName(getResult(), getName());
    }
  }];
}

//===--- The program ------------------------------------------------------------------------===//

def Fly_ProgramOp : Fly_Op<"program", [IsolatedFromAbove, NoRegionArguments, NoTerminator,
                                       SingleBlock]> {
  let summary = "An operation: its arguments, and the kernels that run in order";
  let description = [{
    Outside a `fly.launch` there is only integer arithmetic on sizes, which the host evaluates.

    ```mlir
    fly.program @add for "gfx950" {
      %n = fly.dim "n"
      fly.launch @add grid(%n) waves 4 {}
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$name, OptionalAttr<StrAttr>:$arch);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$name (`for` $arch^)? attr-dict-with-keyword $body";
  let hasRegionVerifier = 1;
}

def Fly_DimOp : Fly_NamedOp<"dim", [HasParent<"ProgramOp">]> {
  let summary = "A run-time size, read from the tensors at launch";
  let description = [{ `%K = fly.dim "K" multiple_of 64 max 8192` }];
  let arguments = (ins StrAttr:$name, DefaultValuedAttr<I64Attr, "1">:$multipleOf,
                       DefaultValuedAttr<I64Attr, "INT32_MAX">:$max);
  let results = (outs I32:$result);
  let assemblyFormat = "$name (`multiple_of` $multipleOf^)? (`max` $max^)? attr-dict";
}

def Fly_ScalarOp : Fly_NamedOp<"scalar", [HasParent<"ProgramOp">]> {
  let summary = "A number that the caller passes";
  let description = [{ `%eps = fly.scalar "eps" : f32` }];
  let arguments = (ins StrAttr:$name, UnitAttr:$isUnsigned);
  let results = (outs AnyTypeOf<[I32, I64, F32, F64]>:$result);
  let assemblyFormat = "$name (`unsigned` $isUnsigned^)? attr-dict `:` type($result)";
}

def Fly_TensorOp : Fly_NamedOp<"tensor", [HasParent<"ProgramOp">]> {
  let summary = "A row-major tensor that the caller passes";
  let description = [{
    With `strided`, all strides but the last are read at launch and are multiples of that number.

    ```mlir
    %a = fly.tensor in "a" [%M, %K] align 16 : !fly.view<global, ?x?xbf16>
    ```
  }];
  let arguments = (ins Fly_Role:$role, StrAttr:$name, Variadic<I32>:$extents, I64Attr:$alignment,
                       DefaultValuedAttr<I64Attr, "0">:$strideMultiple, UnitAttr:$isUnsigned,
                       UnitAttr:$mayOverlap);
  let results = (outs Fly_ViewType:$result);
  let assemblyFormat = [{
    $role $name `[` $extents `]` `align` $alignment
    oilist(`strided` $strideMultiple | `unsigned` $isUnsigned | `may_overlap` $mayOverlap)
    attr-dict `:` qualified(type($result))
  }];
}

def Fly_RequireOp : Fly_HostOp<"require"> {
  let summary = "A condition on the sizes, checked before each launch";
  let description = [{ `fly.require %fits, "N must not exceed 4096"` }];
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
  let hasVerifier = 0;
}

def Fly_ZeroOp : Fly_HostOp<"zero"> {
  let summary = "Fills a whole tensor with zero bytes, in order with the launches";
  let description = [{ `fly.zero %sums : !fly.view<global, ?xf32>` }];
  let arguments = (ins Fly_ViewType:$tensor);
  let assemblyFormat = "$tensor attr-dict `:` qualified(type($tensor))";
}

def Fly_LaunchOp : Fly_HostOp<"launch", [AttrSizedOperandSegments, NoRegionArguments,
                                         NoTerminator, SingleBlock]> {
  let summary = "One kernel, and the grid of workgroups that runs it";
  let description = [{
    `occupancy` is the number of waves per SIMD to leave registers for. The compiler fills in
    `shared` and `dynamic`, the bytes of shared memory.

    ```mlir
    fly.launch @gemm grid(%rows, %columns) waves 4 occupancy 2 { ... }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$name, Variadic<I32>:$grid, I64Attr:$waves,
                       DefaultValuedAttr<I64Attr, "0">:$occupancy,
                       DefaultValuedAttr<I64Attr, "0">:$sharedBytes, Optional<I64>:$dynamicBytes);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $name `grid` `(` $grid `)` `waves` $waves (`occupancy` $occupancy^)?
    (`shared` $sharedBytes^)? (`dynamic` $dynamicBytes^)? attr-dict-with-keyword $body
  }];
}

def Fly_IdOp : Fly_Op<"id", [Pure]> {
  let summary = "The workgroup's place in the grid, or the thread's in its workgroup";
  let description = [{ `%row = fly.id block axis 1`, `%lane = fly.id lane` }];
  let arguments = (ins Fly_IdKind:$kind, DefaultValuedAttr<I64Attr, "0">:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$kind (`axis` $axis^)? attr-dict";
}

//===--- Views ------------------------------------------------------------------------------===//

def Fly_SharedOp : Fly_NamedOp<"shared", [AttrSizedOperandSegments]> {
  let summary = "An allocation of shared memory (LDS), with an alias scope of its own";
  let description = [{
    It has a static layout, or a number of elements that is known at launch. `over` reuses another
    allocation's bytes and scope, and all `scratch` allocations share theirs. The compiler fills in
    `at`, the byte offset.

    ```mlir
    %sA = fly.shared "sA" as(#fly.layout<(128,64):(64,1), xor(3,3,4)>) : !fly.view<shared, 128x64xbf16>
    %counts = fly.shared "counts" size %E : !fly.view<shared, ?xi32>
    ```
  }];
  let arguments = (ins StrAttr:$name, OptionalAttr<Fly_LayoutAttr>:$layout, Optional<I32>:$size,
                       Optional<Fly_ViewType>:$over, UnitAttr:$scratch, Optional<I32>:$offset);
  let results = (outs Fly_ViewType:$result);
  let assemblyFormat = [{
    $name (`as` `` `(` qualified($layout)^ `)`)? (`size` $size^)? (`over` `(` $over^ `:` qualified(type($over)) `)`)?
    (`scratch` $scratch^)? (`at` $offset^)? attr-dict `:` qualified(type($result))
  }];
}

def Fly_ViewOp : Fly_Op<"view", [Pure, AttrSizedOperandSegments]> {
  let summary = "A view of global memory at an address";
  let description = [{
    Without strides it is dense and row-major. `readonly` promises that nothing writes it while
    the kernel runs.

    ```mlir
    %rows = fly.view %address [%n, %c64] align 16 readonly : !fly.view<global, ?x64xf32>
    ```
  }];
  let arguments = (ins I64:$address, Variadic<I32>:$extents, Variadic<I64>:$strides,
                       I64Attr:$alignment, UnitAttr:$readOnly);
  let results = (outs Fly_ViewType:$result);
  let assemblyFormat = [{
    $address `[` $extents `]` (`strides` `[` $strides^ `]`)? `align` $alignment
    (`readonly` $readOnly^)? attr-dict `:` qualified(type($result))
  }];
}

class Fly_SubviewOp<string mnemonic, list<Trait> traits = []> : Fly_Op<mnemonic, traits # [Pure]> {
  let results = (outs Fly_ViewType:$result);
  string types = " attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
}

def Fly_TileOp : Fly_SubviewOp<"tile", [AttrSizedOperandSegments]> {
  let summary = "A window that starts at `indices` times `steps`";
  let description = [{
    It knows where its parent ends. `sizes` gives the extents that are not static.

    ```mlir
    %t = fly.tile %a[%i, %j] by [128, 64] : !fly.view<global, ?x?xbf16> -> !fly.view<global, 128x64xbf16>
    ```
  }];
  let arguments = (ins Fly_ViewType:$source, Variadic<I32>:$indices, DenseI64ArrayAttr:$steps,
                       Variadic<I32>:$sizes);
  let assemblyFormat = "$source `[` $indices `]` `by` $steps (`sizes` `[` $sizes^ `]`)?" # types;
}

def Fly_SliceOp : Fly_SubviewOp<"slice"> {
  let summary = "Fixes one axis, and drops it";
  let description = [{
    `%head = fly.slice %q[%h] axis 1 : !fly.view<global, ?x?x64xf16> -> !fly.view<global, ?x64xf16>`
  }];
  let arguments = (ins Fly_ViewType:$source, I32:$index, I64Attr:$axis);
  let assemblyFormat = "$source `[` $index `]` `axis` $axis" # types;
}

def Fly_PermuteOp : Fly_SubviewOp<"permute"> {
  let summary = "The same elements, with the axes in another order";
  let description = [{
    `%t = fly.permute %v [1, 0] : !fly.view<shared, 64x32xf16> -> !fly.view<shared, 32x64xf16>`
  }];
  let arguments = (ins Fly_ViewType:$source, DenseI64ArrayAttr:$order);
  let assemblyFormat = "$source $order" # types;
}

def Fly_BlockOp : Fly_SubviewOp<"block", [AllTypesMatch<["source", "result"]>]> {
  let summary = "Reads a dense tensor as a row-major grid of blocks, each laid out by `layout`";
  let description = [{
    `%shuffled = fly.block %w as(#fly.layout<(16,8):(8,1)>) : !fly.view<global, ?x?xbf16>`
  }];
  let arguments = (ins Fly_ViewType:$source, Fly_LayoutAttr:$layout);
  let assemblyFormat = "$source `as` `` `(` qualified($layout) `)` attr-dict `:` qualified(type($result))";
}

def Fly_RowsOp : Fly_SubviewOp<"rows"> {
  let summary = "The rows of global memory that a list names, in its order";
  let description = [{
    Every wave holds the whole list, with neighbouring entries in neighbouring lanes. A row that the
    source lacks reads as zero, and what is written to it is dropped.

    ```mlir
    %some = fly.rows %x[%list : tensor<64xi32, #each>] : !fly.view<global, ?x?xf16> -> !fly.view<global, 64x?xf16>
    ```
  }];
  let arguments = (ins Fly_ViewType:$source, Fly_Tile:$list);
  let assemblyFormat = "$source `[` $list `:` type($list) `]`" # types;
}

def Fly_AddressOp : Fly_Op<"address", [Pure]> {
  let summary = "The byte address of a view's first element";
  let description = [{ `%p = fly.address %a : !fly.view<global, ?xf32>` }];
  let arguments = (ins Fly_ViewType:$view);
  let results = (outs I64:$result);
  let assemblyFormat = "$view attr-dict `:` qualified(type($view))";
}

def Fly_StrideOp : Fly_Op<"stride", [Pure]> {
  let summary = "The run-time stride of a `strided` tensor, in elements";
  let description = [{ `%s = fly.stride %a axis 0 : !fly.view<global, ?x?xf32>` }];
  let arguments = (ins Fly_ViewType:$tensor, I64Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$tensor `axis` $axis attr-dict `:` qualified(type($tensor))";
}

//===--- Memory -----------------------------------------------------------------------------===//

def Fly_LoadOp : Fly_Op<"load"> {
  let summary = "Reads a view into a tile; elements past the end of global memory read as zero";
  let description = [{
    `%x = fly.load %t : !fly.view<shared, 128x32xbf16> -> tensor<128x32xbf16, #dist>`
  }];
  let arguments = (ins Arg<Fly_ViewType, "", [MemRead]>:$view, UnitAttr:$streaming);
  let results = (outs Fly_Tile:$result);
  let assemblyFormat =
      "$view (`streaming` $streaming^)? attr-dict `:` qualified(type($view)) `->` type($result)";
}

def Fly_StoreOp : Fly_Op<"store"> {
  let summary = "Writes a tile to a view; elements past the end of global memory are dropped";
  let description = [{
    Of the threads that hold copies of an element, the first stores it. With `per_wave`, each wave
    holds a whole tile and stores it to a view of its own.

    ```mlir
    fly.store %t, %x : !fly.view<global, 1024xf32>, tensor<1024xf32, #dist>
    ```
  }];
  let arguments = (ins Fly_ViewType:$view, Fly_Tile:$value, UnitAttr:$streaming, UnitAttr:$perWave);
  let assemblyFormat = [{
    $view `,` $value (`streaming` $streaming^)? (`per_wave` $perWave^)? attr-dict `:`
    qualified(type($view)) `,` type($value)
  }];
}

def Fly_AccumulateOp : Fly_Op<"accumulate"> {
  let summary = "Adds a tile to global memory with relaxed atomics; 16-bit floats go in pairs";
  let description = [{
    `fly.accumulate device %t, %x : !fly.view<global, 1024xf32>, tensor<1024xf32, #dist>`
  }];
  let arguments = (ins Fly_Scope:$scope, Fly_ViewType:$view, Fly_Tile:$value);
  let assemblyFormat = "$scope $view `,` $value attr-dict `:` qualified(type($view)) `,` type($value)";
}

def Fly_GatherOp : Fly_Op<"gather"> {
  let summary = "Reads elements at each thread's own indices";
  let description = [{
    Scalar indices give a scalar, or a vector along the last axis. Tiles of indices give a tile.

    ```mlir
    %p = fly.gather automatic %table[%i] : (!fly.view<global, 8xi64>, i32) -> i64
    ```
  }];
  let arguments = (ins Fly_AccessMode:$mode, Arg<Fly_ViewType, "", [MemRead]>:$view,
                       Variadic<Fly_Data>:$indices, UnitAttr:$streaming);
  let results = (outs Fly_Data:$result);
  let assemblyFormat = [{
    $mode $view `[` $indices `]` (`streaming` $streaming^)? attr-dict `:`
    functional-type(operands, results)
  }];
}

def Fly_ScatterOp : Fly_Op<"scatter"> {
  let summary = "Writes elements at each thread's own indices";
  let description = [{
    `fly.scatter automatic %c[%i], %x : !fly.view<global, ?xf32>[i32], vector<4xf32>`
  }];
  let arguments = (ins Fly_AccessMode:$mode, Fly_ViewType:$view, Variadic<Fly_Data>:$indices,
                       Fly_Data:$value, UnitAttr:$streaming);
  let assemblyFormat = [{
    $mode $view `[` $indices `]` `,` $value (`streaming` $streaming^)? attr-dict `:`
    qualified(type($view)) `[` type($indices) `]` `,` type($value)
  }];
}

def Fly_AtomicOp : Fly_Op<"atomic", [AttrSizedOperandSegments]> {
  let summary = "An atomic access to one element, which gives its old value";
  let description = [{
    `load` takes no value, and `cas` the expected and the new one. Past the end of global memory
    nothing happens and the result is zero.

    ```mlir
    %slot = fly.atomic add relaxed device %counts[%e] (%one) : (!fly.view<global, ?xi32>, i32, i32) -> i32
    ```
  }];
  let arguments = (ins Fly_AtomicKind:$kind, Fly_Ordering:$ordering, Fly_Scope:$scope,
                       Fly_ViewType:$view, Variadic<I32>:$indices, Variadic<Fly_Data>:$values);
  let results = (outs Fly_Data:$result);
  let assemblyFormat = [{
    $kind $ordering $scope $view `[` $indices `]` ` ` `(` $values `)` attr-dict `:`
    functional-type(operands, results)
  }];
}

def Fly_FenceOp : Fly_Op<"fence"> {
  let summary = "Orders this thread's memory accesses";
  let description = [{ `fly.fence release system` }];
  let arguments = (ins Fly_Ordering:$ordering, Fly_Scope:$scope);
  let assemblyFormat = "$ordering $scope attr-dict";
}

def Fly_CopyAsyncOp : Fly_Op<"copy_async"> {
  let summary = "Starts copying a tile between global and shared memory";
  let description = [{
    Until `fly.wait`, the destination is undefined and the source must not change. `bytes` is the
    most that a lane moves at once. The waves share the work; with `per_wave`, each makes a whole
    copy between views of its own.

    ```mlir
    fly.copy_async automatic %sA, %t : !fly.view<shared, 128x64xbf16>, !fly.view<global, 128x64xbf16>
    ```
  }];
  let arguments = (ins Fly_CopyPath:$path, Fly_ViewType:$destination, Fly_ViewType:$source,
                       DefaultValuedAttr<I64Attr, "16">:$bytes, UnitAttr:$perWave);
  let assemblyFormat = [{
    $path $destination `,` $source (`bytes` $bytes^)? (`per_wave` $perWave^)? attr-dict `:`
    qualified(type($destination)) `,` qualified(type($source))
  }];
  let extraClassDeclaration = [{
    /// Whether it goes from shared to global memory.
    bool isOutgoing() { return getSource().getType().isShared(); }
    ::mlir::Value getSharedSide() { return isOutgoing() ? getSource() : getDestination(); }
    ::mlir::Value getGlobalSide() { return isOutgoing() ? getDestination() : getSource(); }
  }];
}

def Fly_WaitOp : Fly_Op<"wait"> {
  let summary = "Waits until this wave's copies into and out of these allocations have landed";
  let description = [{ `fly.wait %sA : !fly.view<shared, 128x64xbf16>` }];
  let arguments = (ins Variadic<Fly_ViewType>:$views);
  let assemblyFormat = "$views attr-dict `:` qualified(type($views))";
}

def Fly_BarrierOp : Fly_Op<"barrier"> {
  let summary = "Waits for the whole workgroup and orders shared memory; copies stay in flight";
  let description = [{ `fly.barrier` }];
  let assemblyFormat = "attr-dict";
  let hasVerifier = 0;
}

//===--- Registers --------------------------------------------------------------------------===//

def Fly_IotaOp : Fly_Op<"iota", [Pure]> {
  let summary = "Each element's own coordinate along an axis";
  let description = [{ `%column = fly.iota 1 : tensor<64x64xi32, #dist>` }];
  let arguments = (ins I64Attr:$axis);
  let results = (outs Fly_Tile:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
}

def Fly_RearrangeOp : Fly_Op<"rearrange", [Pure]> {
  let summary = "Broadcasts, reorders or takes a part, within each thread's own registers";
  let description = [{
    A scalar, or an axis of extent 1, is repeated. A part starts at `origin`.

    ```mlir
    %right = fly.rearrange %x origin [0, 32] : tensor<64x64xf32, #whole> -> tensor<64x32xf32, #half>
    ```
  }];
  let arguments = (ins Fly_Data:$source, OptionalAttr<DenseI64ArrayAttr>:$origin);
  let results = (outs Fly_Data:$result);
  let assemblyFormat =
      "$source (`origin` $origin^)? attr-dict `:` type($source) `->` type($result)";
}

def Fly_PackOp : Fly_Op<"pack", [Pure]> {
  let summary = "The bits of a thread's operands, in order, as another type";
  let description = [{ `%pair = fly.pack %x, %y : (f16, f16) -> i32` }];
  let arguments = (ins Variadic<Fly_Data>:$parts);
  let results = (outs Fly_Data:$result);
  let assemblyFormat = "$parts attr-dict `:` functional-type($parts, results)";
}

def Fly_ExtractOp : Fly_Op<"extract", [Pure]> {
  let summary = "Consecutive elements of a vector";
  let description = [{ `%high = fly.extract %v[2] : vector<4xf32> -> vector<2xf32>` }];
  let arguments = (ins Fly_Data:$source, I64Attr:$first);
  let results = (outs Fly_Data:$result);
  let assemblyFormat = "$source `[` $first `]` attr-dict `:` type($source) `->` type($result)";
}

def Fly_MmaOp : Fly_Op<"mma", [AllTypesMatch<["c", "result"]>]> {
  let summary = "C + A * B^T on tiles, as repeats of one matrix instruction";
  let description = [{
    The distributions must fit the instruction, up to an order of rows, columns and K on which they
    agree. `scales` are A's and B's e8m0 tiles, one for each 32 elements of K.

    ```mlir
    %d = fly.mma "v_mfma_f32_16x16x32_bf16" %x, %y, %acc
        : tensor<64x32xbf16, #a>, tensor<64x32xbf16, #b> -> tensor<64x64xf32, #c>
    ```
  }];
  let arguments = (ins StrAttr:$instruction, Fly_Tile:$a, Fly_Tile:$b, Fly_Tile:$c,
                       Variadic<Fly_Tile>:$scales);
  let results = (outs Fly_Tile:$result);
  let assemblyFormat = [{
    $instruction $a `,` $b `,` $c (`scales` `(` $scales^ `:` type($scales) `)`)? attr-dict `:`
    type($a) `,` type($b) `->` type($result)
  }];
}

def Fly_MatrixOp : Fly_Op<"matrix", [AllTypesMatch<["c", "result"]>]> {
  let summary = "One matrix instruction on each lane's raw registers";
  let description = [{
    A scaled instruction takes dwords for A and B, their format codes (`cbsz` and `blgp`), two scale
    dwords, and the selector for each (`opsel`).

    ```mlir
    %d = fly.matrix "v_mfma_scale_f32_16x16x128_f8f6f4" %x, %y, %acc
        scales(%sx, %sy) formats [4, 4] select [0, 3] : vector<4xi32>, vector<4xi32> -> vector<4xf32>
    ```
  }];
  let arguments = (ins StrAttr:$instruction, Fly_Data:$a, Fly_Data:$b, Fly_Data:$c,
                       Variadic<I32>:$scales, OptionalAttr<DenseI64ArrayAttr>:$formats,
                       OptionalAttr<DenseI64ArrayAttr>:$selectors);
  let results = (outs Fly_Data:$result);
  let assemblyFormat = [{
    $instruction $a `,` $b `,` $c
    (`scales` `(` $scales^ `)` `formats` $formats `select` $selectors)? attr-dict `:`
    type($a) `,` type($b) `->` type($result)
  }];
}

def Fly_ReduceOp : Fly_Op<"reduce"> {
  let summary = "Combines a tile along an axis, within each wave";
  let description = [{
    The result has an element along that axis for each wave that lies along it.

    ```mlir
    %top = fly.reduce max %s axis 1 : tensor<64x64xf32, #c> -> tensor<64x1xf32, #row>
    ```
  }];
  let arguments = (ins Fly_Combine:$kind, Fly_Tile:$source, I64Attr:$axis);
  let results = (outs Fly_Tile:$result);
  let assemblyFormat = "$kind $source `axis` $axis attr-dict `:` type($source) `->` type($result)";
}

def Fly_ShuffleOp : Fly_Op<"shuffle", [AllTypesMatch<["source", "result"]>]> {
  let summary = "Another lane's value: lane ^ n, lane n, or the first active lane";
  let description = [{ `%other = fly.shuffle xor %x, %c32 : f32` }];
  let arguments = (ins Fly_ShuffleKind:$kind, Fly_Data:$source, Optional<I32>:$lane);
  let results = (outs Fly_Data:$result);
  let assemblyFormat = "$kind $source (`,` $lane^)? attr-dict `:` type($result)";
}

def Fly_BallotOp : Fly_Op<"ballot"> {
  let summary = "A bit for each active lane whose condition holds";
  let description = [{ `%lanes = fly.ballot %isLarger` }];
  let arguments = (ins I1:$condition);
  let results = (outs I64:$result);
  let assemblyFormat = "$condition attr-dict";
  let hasVerifier = 0;
}

def Fly_AsmOp : Fly_Op<"asm"> {
  let summary = "Inline assembly, whose clobbers are derived from its text";
  let description = [{
    `constraints` has a letter for each result and then each operand: `v`, `s` or `a` for a kind of
    register, `i` for a constant.

    ```mlir
    %sum = fly.asm "s_add_u32 $0, $1, $2", "sss" (%x, %y) : (i32, i32) -> i32
    ```
  }];
  let arguments = (ins StrAttr:$text, StrAttr:$constraints, Variadic<Fly_Data>:$inputs);
  let results = (outs Variadic<Fly_Data>:$outputs);
  let assemblyFormat = [{
    $text `,` $constraints ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)
  }];
}

def Fly_PrintOp : Fly_Op<"print"> {
  let summary = "Prints a line from each active thread, at the next synchronisation";
  let description = [{
    Each value is an integer extended to 64 bits or the bits of an f64; `types` says what it was.

    ```mlir
    fly.print "lane {}" ["i32"] (%wide)
    ```
  }];
  let arguments = (ins StrAttr:$text, StrArrayAttr:$types, Variadic<I64>:$words);
  let assemblyFormat = "$text $types ` ` `(` $words `)` attr-dict";
}

def Fly_HintOp : Fly_Op<"hint"> {
  let summary = "Advice on timing, which never changes a result";
  let description = [{
    | Kind | Numbers | Meaning |
    |---|---|---|
    | `priority` | 0 to 3 | the wave's priority |
    | `sleep` | 0 to 127 | pause for that many times 64 cycles |
    | `boundary` | mask | only the masked kinds of instruction may be moved across it |
    | `group` | mask, count, id | one group of LLVM's instruction-group scheduling |
    | `interleave` | units, percent | until `done`, spread those units among that share of the matrix instructions |
    | `done` | | ends `interleave` |

    ```mlir
    fly.hint priority [1]
    ```
  }];
  let arguments = (ins Fly_HintKind:$kind, DenseI64ArrayAttr:$numbers);
  let assemblyFormat = "$kind $numbers attr-dict";
}

//===--- Variables --------------------------------------------------------------------------===//

def Fly_VarOp : Fly_Op<"var", [TypesMatchWith<"holds its initial value's type", "result", "init",
    "::llvm::cast<::fly::VarType>($_self).getValueType()">]> {
  let summary = "Declares a variable";
  let description = [{ `%sum = fly.var %zero : !fly.var<f32>` }];
  let arguments = (ins Fly_Data:$init);
  let results = (outs Fly_VarType:$result);
  let assemblyFormat = "$init attr-dict `:` qualified(type($result))";
  let hasVerifier = 0;
}

def Fly_GetOp : Fly_Op<"get", [TypesMatchWith<"gives the variable's type", "var", "result",
    "::llvm::cast<::fly::VarType>($_self).getValueType()">]> {
  let summary = "A variable's current value";
  let description = [{ `%x = fly.get %sum : !fly.var<f32>` }];
  let arguments = (ins Fly_VarType:$var);
  let results = (outs Fly_Data:$result);
  let assemblyFormat = "$var attr-dict `:` qualified(type($var))";
  let hasVerifier = 0;
}

def Fly_SetOp : Fly_Op<"set", [TypesMatchWith<"takes the variable's type", "var", "value",
    "::llvm::cast<::fly::VarType>($_self).getValueType()">]> {
  let summary = "Assigns to a variable";
  let description = [{ `fly.set %sum, %x : !fly.var<f32>` }];
  let arguments = (ins Fly_VarType:$var, Fly_Data:$value);
  let assemblyFormat = "$var `,` $value attr-dict `:` qualified(type($var))";
  let hasVerifier = 0;
}

#endif
