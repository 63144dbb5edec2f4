// Each mistake is an error that names its cause and the author's line.
#include "Builder/Harness.h"
#include "ExpectThrows.h"

#include <cmath>

namespace flyc::test {
namespace {

void expectError(const std::function<void()> &work, const std::string_view &fragment,
                 const Loc &loc) {
  try {
    work();
    ADD_FAILURE_AT(loc.file, loc.line) << "this was accepted";
  } catch (const Error &error) {
    const std::string_view text = error.what();
    const std::string start = std::string(loc.file) + ":" + std::to_string(loc.line) + ": error: ";
    if (!text.starts_with(start) || text.find(fragment) == std::string_view::npos)
      ADD_FAILURE_AT(loc.file, loc.line) << "the message is: " << text;
  }
}

/// `work` must stand on the same line.
void refused(std::string_view fragment, const std::function<void()> &work, Loc loc = Loc::here()) {
  expectError(work, fragment, loc);
}

class Misuse : public testing::Test {
protected:
  /// For mistakes that show as they are traced. The kernel must stay sound after each.
  static void inKernel(const Source &body, std::string_view arch = "gfx950") {
    auto source = [&](Kernel &k) {
      k.grid({1});
      body(k);
    };
    compile("test", source, arch, {.cache = CacheMode::Off});
  }

  /// For those that show later. `body` marks its mistake with `nextLineFails`.
  void compileFaulty(const Source &body, std::string_view arch = "gfx950") {
    expectError([&] { inKernel(body, arch); }, expected, place);
  }
  void nextLineFails(std::string_view fragment, Loc loc = Loc::here()) {
    expected = fragment;
    place = {loc.file, loc.line + 1};
  }

private:
  std::string_view expected;
  Loc place = Loc::here();
};

static_assert(!std::is_copy_constructible_v<Var>, "`auto old = var` would not be the old value");

TEST_F(Misuse, AValueIsNoHostBoolean) {
  EXPECT_FALSE((std::is_constructible_v<bool, Value>));
  EXPECT_FALSE((std::is_constructible_v<bool, Var &>));
  EXPECT_FALSE((std::is_constructible_v<bool, Operand>));
  EXPECT_FALSE((std::is_constructible_v<bool, decltype(!(laneId() == 0))>));
}

TEST_F(Misuse, TypesNeverPromote) {
  inKernel([](Kernel &) {
    const Value i = laneId();
    const Value u = cast(u32, i);
    const Value x = cast(f32, i);
    const Value tiny = cast(f8e4m3, x);
    Var sum = x;
    refused("must be i32, but it is u32", [&] { (void)(i + u); });
    refused("must be bf16, but it is f32", [&] { (void)(cast(bf16, x) * x); });
    refused("must be f32, but it is i32", [&] { sum = i; });
    refused("a condition must be boolean", [&] { when(i, [] {}); });
    refused("a condition must be boolean", [&] { select(x, 1, 2); });
    refused("a loop's end must be i32", [&] { loop(0, u); });
    refused("there is no % on f32", [&] { (void)(x % 2); });
    refused("there is no + on boolean", [&] { (void)((i < 1) + true); });
    refused("there is no ~ on f32", [&] { (void)~x; });
    refused("there is no sqrt on i32", [&] { sqrt(i); });
    refused("exp2 works on f32", [&] { exp2(cast(f64, x)); });
    refused("no arithmetic on f8e4m3", [&] { (void)(tiny + tiny); });
    refused("cannot read", [&] { bitcast(f64, x); });
    refused("boolean", [&] { bitcast(u8, i < 1); });
  });
}

TEST_F(Misuse, HostNumbersMustFit) {
  inKernel([](Kernel &) {
    const Value i = laneId();
    refused("-1 does not fit the type u32", [&] { (void)(cast(u32, i) < -1); });
    refused("2147483648 does not fit the type i32", [&] { (void)(i + 0x80000000U); });
    refused("0.5 does not fit the type i32", [&] { (void)(i * 0.5); });
    refused("8 does not fit the type i4", [&] { constant(i4, 8); });
    refused("does not fit the type f16", [&] { constant(f16, 70000); });
    refused("does not fit the type f8e4m3", [&] { constant(f8e4m3, INFINITY); });
    refused("does not fit the type f4e2m1", [&] { constant(f4e2m1, NAN); });
    refused("does not fit the type e8m0", [&] { constant(e8m0, 0); });
    refused("divides by zero", [&] { (void)(i / 0); });
    refused("divides by zero", [&] { ceilDiv(i, 0); });
    refused("cannot shift i32 by 32", [&] { (void)(i << 32); });
    refused("cannot shift i32 by -1", [&] { (void)(i >> -1); });
    refused("step must be positive", [&] { loop(0, i, 0); });
    refused("48 is no use for f16", [&] { require(false, "{} is no use for {}", 48, f16); });
  });
}

TEST_F(Misuse, ValuesStayInTheirRegion) {
  std::optional<Value> stale;
  inKernel([&](Kernel &k) {
    Value outer = laneId();
    when(outer > 0, [&] {
      stale = outer + 1;
      refused("declare it as a Var", [&] { outer = outer + 1; });
      refused("inside a loop or branch", [&] { k.grid({1}); });
    });
    refused("carry it out in a Var", [&] { (void)(*stale + 1); });
    k.grid({1});
    refused("made in an earlier kernel", [&] { (void)(outer + 1); });
  });
  refused("only inside a kernel's source", [&] { (void)(*stale + 1); });
  inKernel([&](Kernel &) { refused("another kernel's source", [&] { (void)(*stale + 1); }); });
}

TEST_F(Misuse, ALoopCannotBeLeftEarly) {
  compileFaulty([&](Kernel &) {
    nextLineFails("cannot be left by break or return");
    for ([[maybe_unused]] const Value i : loop(0, 4))
      break;
  });
  compileFaulty([&](Kernel &) {
    nextLineFails("cannot be left by break or return");
    for ([[maybe_unused]] const Value i : loop(0, 4))
      return;
  });
}

TEST_F(Misuse, Declarations) {
  inKernel([](Kernel &k) {
    const View in = k.in("in", f32, {8});
    refused("not a valid name", [&] { k.dim("2n"); });
    refused("cannot be a multiple of 0", [&] { k.dim("n", {.multipleOf = 0}); });
    refused("32 or 64 bits", [&] { k.scalar("x", f16); });
    refused("power of two", [&] { k.in("x", f32, {8}, {.alignment = 24}); });
    refused("must be known at launch", [&] { k.in("x", f32, {laneId()}); });
    refused("must be known at launch", [&] { k.grid({cast(i32, load(in, {0}))}); });
    refused("must be known at launch", [&] { k.sharedArray("x", f32, blockId(0)); });
    refused("has no axis 3", [&] { blockId(3); });
    refused("1 to 3 axes", [&] { k.grid({1, 1, 1, 1}); });
    refused("writable tensor can be zeroed", [&] { k.zero(in); });
    refused("after k.grid", [&] { laneId(); });
    refused("call k.grid first", [&] { k.blocked({64}); });
  });
  compileFaulty([&](Kernel &k) {
    k.in("x", f32, {8});
    nextLineFails("'x' is already taken");
    k.out("x", f32, {8});
  });
  compileFaulty([&](Kernel &k) {
    nextLineFails("at most 1024");
    k.grid({1}, {.waves = 17});
  });
  EXPECT_THROWS(Error, compile("test", [](Kernel &) {}, "gfx950"), "launches no kernel");
  EXPECT_THROWS(Error, compile("test", [](Kernel &) {}, "gfx951"), "gfx950");
}

TEST_F(Misuse, TilesAndVectors) {
  inKernel([](Kernel &k) {
    const Dist dist = k.blocked({32, 64}, {.vector = 4});
    const Dist other = k.blocked({32, 64}, {.order = {0, 1}});
    const Value tile = zeros(dist, f32);
    const Value pair = concat({1, 2});
    refused("redistribute it", [&] { (void)(tile + zeros(other, f32)); });
    refused("redistribute it", [&] { redistribute(tile, other, Via::Registers); });
    refused("cannot combine", [&] { (void)(tile + zeros(k.blocked({16, 64}), f32)); });
    refused("cannot combine", [&] { (void)(pair + concat({1, 2, 3})); });
    refused("cannot redistribute", [&] { redistribute(tile, dist.transposed()); });
    refused("has no axis 2", [&] { reduceSum(tile, 2); });
    Var sum = constant(f32, 0);
    refused("32x1 f32 tile, not a scalar", [&] { sum += reduceSum(tile, 1); });
    refused("has no axis -1", [&] { iota(dist, -1); });
    refused("expected a tile", [&] { reduceMax(pair, 0); });
    refused("does not keep the threads", [&] { tile.tile({32, 4}, {0, 0}); });
    refused("has no 16x64 part at index 2", [&] { tile.tile({16, 64}, {2, 0}); });
    refused("outside a vector of 2", [&] { pair[2]; });
    refused("each thread has 64 bits", [&] { fromRegisters(dist, pair); });
    refused("one condition for each thread", [&] { when(tile > 0, [] {}); });
    refused("print takes scalars", [&] { print("{}", {tile}); });
    refused("1 places for values, but there are 0", [&] { print("{}"); });
  });
}

TEST_F(Misuse, Views) {
  inKernel([](Kernel &k) {
    const View in = k.in("in", f32, {32, 64});
    const View out = k.out("out", f16, {32, 64});
    const View local = k.shared("local", f32, Layout({32, 64}, {64, 1}));
    const Value tile = zeros(k.blocked({32, 64}), f32);
    refused("cannot write to the input 'in'", [&] { store(in, tile); });
    refused("must be f16, but it is f32", [&] { store(out, tile); });
    refused("the view is 32x64 f32 but the tile", [&] { load(in, k.blocked({64, 32})); });
    refused("takes 2 indices, not 1", [&] { load(in, {0}); });
    refused("an index must be i32", [&] { load(in, {0, cast(u32, 1)}); });
    refused("needs 2 extents", [&] { in.tile({32}, {0}); });
    refused("extents must be from 1", [&] { in.tile({0, 64}, {0, 0}); });
    refused("has no axis 2", [&] { in.slice(2, 0); });
    refused("each of 2 axes once", [&] { in.permuted({1, 1}); });
    refused("gaps or overlaps", [&] { in.inBlocks(Layout({4, 4}, {8, 1})); });
    refused("whole, dense tensor", [&] { in[0].reshaped({8, 8}); });
    refused("lies outside this 32x64", [&] { local.tile({16, 64}, {2, 0}); });
    refused("lies outside this 32x64", [&] { local[32]; });
    refused("between global and shared", [&] { copyAsync(local, local); });
    refused("cannot write to the input", [&] { copyAsync(in, local); });
    refused("the same static tile", [&] { copyAsync(local, out); });
    refused("4, 8 or 16 bytes", [&] { copyAsync(local, in, {.bytes = 12}); });
    refused("no atomic add on f16", [&] { atomicAdd(out, {0, 0}, 1); });
    refused("cannot be release", [&] { atomicLoad(in, {0, 0}, {Order::Release}); });
    refused("cannot be relaxed", [&] { fence(Order::Relaxed, Scope::Device); });
    refused("needs read-only memory", [&] { amd::scalarLoad(out, {0, 0}); });
    refused("needs global memory", [&] { amd::bufferLoad(local, {0, 0}); });
  });
  compileFaulty([&](Kernel &k) {
    const View in = k.in("in", i32, {64});
    nextLineFails("may differ between lanes");
    store(k.out("out", i32, {64}), {0}, amd::scalarLoad(in, {laneId()}));
  });
  compileFaulty([&](Kernel &k) {
    const View out = k.out("out", i4, {64});
    nextLineFails("four-bit elements");
    store(out, {laneId()}, cast(i4, concat({1, 2})));
  });
}

TEST_F(Misuse, TooMuchSharedMemoryStatesNeedAndLimit) {
  for (const Target &target : Target::amd()) {
    const std::string message = "needs " + std::to_string(target.sharedBytes + 16) +
                                " bytes of shared memory, but a workgroup of " +
                                std::string(target.name) + " has " +
                                std::to_string(target.sharedBytes);
    auto source = [&](Kernel &k) {
      store(k.shared("most", u8, Layout(target.sharedBytes, 1)), {threadId()}, 0);
      nextLineFails(message);
      store(k.shared("more", u8, Layout(1, 1)), {0}, 0);
    };
    compileFaulty(source, target.name);
  }
  compileFaulty([&](Kernel &k) {
    const View most = k.shared("most", i32, Layout(40 << 10, 1));
    const Value tile = iota(k.blocked({256}), 0);
    nextLineFails("[lds-overflow]");
    store(most.tile({1}, {0}), reduceSum(tile, 0));
  });
  compileFaulty([&](Kernel &k) {
    nextLineFails("needs 166400 bytes of shared memory"); // Without the padding it would just fit.
    store(k.shared("padded", i32, Layout({640, 64}, {65, 1})), {threadId(), 0}, 0);
  });
  compileFaulty([&](Kernel &k) {
    const View small = k.shared("small", u8, Layout(256, 1));
    nextLineFails("do not fit over 'small'");
    store(k.sharedOver(small, "large", f32, Layout(256, 1)), {threadId()}, 0);
  });
}

TEST_F(Misuse, CopiesNeedTheirWait) {
  compileFaulty([&](Kernel &k) {
    const View local = k.shared("local", f32, Layout(1024, 1));
    nextLineFails("still be in flight when the kernel ends");
    copyAsync(local, k.in("in", f32, {1024}));
    when(k.scalar("x", i32) > 0, [&] { wait({local}); });
  });
  compileFaulty([&](Kernel &k) {
    const View local = k.shared("local", f32, Layout(1024, 1));
    copyAsync(local, k.in("in", f32, {1024}));
    nextLineFails("is read while a copy into it is in flight");
    store(k.out("out", f32, {1}), {0}, load(local, {0}));
    wait({local});
  });
  compileFaulty([&](Kernel &k) {
    const View local = k.shared("local", f32, Layout(1024, 1));
    nextLineFails("copy out of 'local' may still be in flight");
    copyAsync(k.out("out", f32, {1024}), local);
  });
  compileFaulty([&](Kernel &k) {
    const View local = k.shared("local", f32, Layout(1024, 1));
    copyAsync(k.out("out", f32, {1024}), local);
    nextLineFails("is written while a copy out of it is in flight");
    store(local, {0}, 1);
    wait({local});
  });
}

TEST_F(Misuse, CollectivesNeedEveryLane) {
  compileFaulty([&](Kernel &) {
    nextLineFails("a barrier needs every lane");
    when(laneId() < 8, [] { barrier(); });
  });
  compileFaulty([&](Kernel &k) {
    const View out = k.out("out", i32, {4, 1});
    const Value tile = iota(k.blocked({4, 64}), 1);
    for ([[maybe_unused]] const Value i : loop(0, laneId())) {
      nextLineFails("a reduction needs every lane");
      store(out, reduceSum(tile, 1));
    }
  });
  compileFaulty([&](Kernel &k) {
    const View out = k.out("out", i32, {1});
    nextLineFails("a reduction needs every lane");
    when(laneId() < 8, [&] { store(out, {0}, waveSum(laneId())); });
  });
}

TEST_F(Misuse, Matrices) {
  inKernel([](Kernel &k) {
    const TiledMma mma(k.target().mmaAtom(bf16), {2, 2});
    const Value a = zeros(mma.a({32, 64}), bf16);
    const Value b = zeros(mma.b({32, 64}), bf16);
    const Value c = zeros(mma.c({32, 32}), f32);
    const Value chained = zeros(mma.chained().b({32, 64}), bf16);
    refused("M = 48 is not a multiple of 32", [&] { mma.c({48, 32}); });
    refused("K = 48 is not a multiple", [&] { mma.a({32, 48}); });
    refused("takes no scales", [&] { mma.scaleA({32, 64}); });
    refused("must be bf16", [&] { mma(cast(f16, a), b, c); });
    refused("cannot multiply", [&] { mma(a, zeros(mma.b({32, 32}), bf16), c); });
    refused("each wave must hold", [&] { mma(b, a, c); });
    refused("order K differently", [&] { mma(a, chained, c); });
    refused("takes 4 f32 in each lane", [&] { amd::mfma(mma.atom(), 0, 0, 0); });
  });
}

TEST_F(Misuse, WhatTheTargetLacks) {
  refused("gfx942 has no 16x16 matrix", [] { Target::get("gfx942").mmaAtom(f4e2m1); });
  refused("for f8e4m3 times f8e4m3", [] { Target::get("gfx942").mmaAtom(f8e4m3); });
  auto foreignAtom = [&](Kernel &k) {
    const View out = k.out("out", f32, {32, 32});
    const TiledMma mma(Target::get("gfx950").mmaAtom(bf16), {2, 2});
    const Value a = zeros(mma.a({32, 32}), bf16);
    const Value b = zeros(mma.b({32, 32}), bf16);
    nextLineFails("gfx942 has no v_mfma_f32_16x16x32_bf16");
    store(out, mma(a, b, zeros(mma.c({32, 32}), f32)));
  };
  compileFaulty(foreignAtom, "gfx942");
  auto widerWave = [&](Kernel &k) {
    nextLineFails("spread over 64 lanes, but a wave of gfx1201 has 32");
    store(k.out("out", i32, {256}), iota(Dist::blocked({256}, 1, 64, 4), 0));
  };
  compileFaulty(widerWave, "gfx1201");
  auto missingLane = [&](Kernel &k) {
    nextLineFails("has no lane 32");
    store(k.out("out", i32, {32}), {laneId()}, shuffle(laneId(), 32));
  };
  compileFaulty(missingLane, "gfx1250");
  auto foreignAssembly = [&](Kernel &) {
    nextLineFails("not supported");
    amd::assembly("s_wait_dscnt 0");
  };
  compileFaulty(foreignAssembly);
}

TEST_F(Misuse, Assembly) {
  using enum amd::Register;
  inKernel([](Kernel &) {
    refused("must be an integer constant", [] { amd::assembly("", {}, {{Immediate, laneId()}}); });
    refused("not a register tuple", [] { amd::assembly("", {{Vector, u8}}); });
    refused("takes 0 to 3", [] { amd::setPriority(4); });
  });
  compileFaulty([&](Kernel &) {
    nextLineFails("pass it through uniform()");
    amd::assembly("s_cmp_eq_u32 $0, 0", {}, {{Scalar, laneId()}});
  });
  compileFaulty([&](Kernel &) {
    nextLineFails("[unwaited-result]");
    amd::assembly("ds_read_b32 $0, $1\nv_not_b32 $0, $0", {{Vector, i32}}, {{Vector, laneId()}});
  });
}

TEST_F(Misuse, ViewsAndOperandsCannotChangeOnTheGpu) {
  inKernel([](Kernel &k) {
    View current = k.shared("current", f32, Layout(64, 1));
    View next = k.shared("next", f32, Layout(64, 1));
    Operand count = 0;
    const Value isFirst = laneId() == 0;
    refused("assigns to a View", [&] { when(isFirst, [&] { std::swap(current, next); }); });
    refused("declare it as a Var", [&] { when(isFirst, [&] { count = 1; }); });
    const Value tile = iota(k.blocked({256}), 0);
    refused("must be a scalar", [&] { atomicAdd(current, {tile}, 1.0); });
  });
}

TEST_F(Misuse, ACopyThroughRegistersNeedsEveryLaneToo) {
  compileFaulty([&](Kernel &k) {
    const View from = k.in("from", f32, {1024});
    const View to = k.shared("to", f32, Layout(1024, 1));
    nextLineFails("needs every lane");
    when(laneId() < 7, [&] { copyAsync(to, from, {CopyPath::Registers}); });
    wait({to});
  });
}

} // namespace
} // namespace flyc::test
