// Runs artifacts on a GPU or on the emulator:
//
//   Device gpu = Device::open();   // or Device::emulate("gfx950")
//   Function add = gpu.load(Artifact::load("vector_add.hsaco"));
//   Array x = gpu.upload(std::vector(5003, 1.5f)), y = gpu.allocate(f32, {5003});
//   Graph graph = Graph::capture(gpu.stream(), [&] { add(gpu.stream(), {x, x, y}); });
//   graph.replay(gpu.stream());
//   y.download<float>().back();    // 3.0
//
// Every class here is a cheap handle: copies share one object, and threads may share it too.
#pragma once

#include "flyc/Artifact.h"
#include "flyc/HostArray.h"

#include <array>
#include <concepts>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>

#pragma GCC visibility push(default)
namespace flyc {

class Array;
class Function;
class Stream;

/// A launch was refused for what the caller passed, and nothing was queued.
class ArgumentError : public Error {
public:
  using Error::Error;
  ~ArgumentError() override;
};

/// A GPU, real or emulated. It stays open until the process ends.
class Device {
public:
  /// GPU `index`, counting AMD's first and then NVIDIA's; or, when FLYC_EMULATE is set, that
  /// emulated device.
  static Device open(int index = 0);
  /// The GPU that CUDA gives this number.
  static Device openCuda(int ordinal = 0);
  /// The same arguments give the same device. One process may emulate several targets.
  static Device emulate(std::string_view arch, int index = 0);
  /// How many devices `open` can give: 0 where there is no GPU or no driver.
  static int count();

  /// The target's name, such as "gfx950".
  const std::string &arch() const;
  /// The product's name.
  const std::string &name() const;
  /// The driver's number for it.
  int ordinal() const;
  int computeUnits() const;
  bool isEmulated() const;

  /// The device's own stream. It is not the null stream, so it can be captured.
  const Stream &stream() const;
  /// Waits for every stream, and throws what went wrong in their kernels.
  void synchronize() const;

  /// Code stays loaded until the process ends, so any graph may refer to it. The same bytes are
  /// loaded once.
  Function load(const Artifact &artifact) const;
  /// The same, but code that is not yet loaded is refused while any library captures `stream`.
  Function load(const Artifact &artifact, const Stream &stream) const;

  /// The contents are undefined.
  Array allocate(DType type, std::vector<int64_t> shape) const;
  Array upload(const HostArray &host) const;
  Array upload(DType type, std::vector<int64_t> shape, std::span<const std::byte> bytes) const;
  /// With no shape, the array has one axis.
  template <typename T>
  Array upload(const std::vector<T> &values, std::vector<int64_t> shape = {}) const;

  /// What an emulated device has counted since the last reset, by name. It synchronises first.
  std::map<std::string, int64_t> counters() const;
  void resetCounters() const;
  /// Sets one of an emulated device's options, such as "sanitize", "threads" or "seed".
  void setEmulatorOption(const std::string &name, int64_t value) const;

  bool operator==(const Device &) const = default;

  // For flyc's own use.
  struct State;
  explicit Device(State *state) : shared(state) {}
  State &state() const { return *shared; }

private:
  State *shared;
};

/// What opening the GPU driver gave, for a report on the installation.
struct DriverReport {
  /// The path of the library, or empty if none could be loaded.
  std::string library;
  std::string version;
  int deviceCount = 0;
  /// Why there is no device, if there is none.
  std::string problem;
};
/// These look at the real drivers, whatever FLYC_EMULATE says.
DriverReport inspectHipDriver();
DriverReport inspectCudaDriver();

/// For a program that handles SIGINT itself, as Python does. If on, a SIGINT during a call of the
/// emulator or during `Arena::synchronize` makes that call throw an Error, and the program's own
/// handler still runs. Where SIGINT is ignored or ends the process, nothing changes. It is off at
/// first.
void stopWaitingOnInterrupt(bool isOn);

/// A queue of work on one device.
class Stream {
public:
  static Stream create(Device device);
  /// Uses a `hipStream_t` or `cudaStream_t` that the caller keeps alive. Null is the null stream.
  static Stream borrow(Device device, void *handle);

  Device device() const;
  void *handle() const;
  /// Waits for the queued work, writes what it printed, and throws what went wrong in it.
  void synchronize() const;
  bool isCapturing() const;

  // For flyc's own use.
  struct State;
  State &state() const { return *shared; }

private:
  explicit Stream(std::shared_ptr<State> state) : shared(std::move(state)) {}
  std::shared_ptr<State> shared;
};

/// A point in a stream, for ordering and timing.
class Event {
public:
  explicit Event(Device device);

  void record(const Stream &stream) const;
  /// Work queued on `stream` from now on runs after the recorded point.
  void block(const Stream &stream) const;
  void synchronize() const;
  /// Waits for this event, then gives the device's time between the two.
  double microsecondsSince(const Event &start) const;

private:
  struct State;
  std::shared_ptr<State> state;
};

/// Recorded launches. Arguments are frozen at capture, so the tensors must outlive the replays.
class Graph {
public:
  /// Records what `work` queues on `stream`, and runs none of it.
  static Graph capture(const Stream &stream, const std::function<void()> &work);
  void replay(const Stream &stream) const;

private:
  friend class Capture;
  struct State;
  explicit Graph(std::shared_ptr<State> state) : state(std::move(state)) {}
  std::shared_ptr<State> state;
};

/// A capture in progress, for callers that cannot pass a callback. It belongs to one thread.
/// Destroying it unfinished drops what was recorded.
class Capture {
public:
  explicit Capture(const Stream &stream);
  Capture(const Capture &) = delete;
  Capture &operator=(const Capture &) = delete;
  ~Capture();

  Graph finish();

private:
  std::optional<Stream> stream;
};

/// Memory that someone else owns, seen as a tensor. Extents and strides count elements, four-bit
/// ones too.
struct TensorRef {
  static constexpr int maxRank = 8;

  /// With no strides, it is dense and row-major.
  TensorRef(Device device, void *data, DType type, std::span<const int64_t> shape,
            std::span<const int64_t> strides = {});
  TensorRef(Device device, void *data, DType type, std::initializer_list<int64_t> shape,
            std::initializer_list<int64_t> strides = {})
      : TensorRef(device, data, type, std::span(shape), std::span(strides)) {}

  /// Indices `begin` to `end - 1` of one axis.
  TensorRef slice(int axis, int64_t begin, int64_t end) const;

  Device device;
  void *data;
  DType type;
  int rank;
  std::array<int64_t, maxRank> shape, strides;
};

/// A dense tensor in device memory, freed with its last copy. Transfers wait for all the device's
/// streams first.
class Array {
public:
  const TensorRef &ref() const;
  Device device() const { return ref().device; }
  void *data() const { return ref().data; }
  DType type() const { return ref().type; }
  const std::vector<int64_t> &shape() const;
  int64_t byteSize() const;

  void copyFrom(std::span<const std::byte> bytes) const;
  void copyFrom(const HostArray &host) const;
  void copyTo(std::span<std::byte> bytes) const;
  HostArray download() const;
  template <typename T>
  std::vector<T> download() const {
    std::vector<T> values(countAs(dtypeOf<T>()));
    copyTo(std::as_writable_bytes(std::span(values)));
    return values;
  }
  /// Queues the setting of every byte.
  void fill(const Stream &stream, uint8_t byte) const;

private:
  friend class Device;
  struct State;
  explicit Array(std::shared_ptr<const State> state) : state(std::move(state)) {}
  /// The number of elements, which must be of `type`.
  size_t countAs(DType type) const;
  std::shared_ptr<const State> state;
};

/// Lets an emulated device's kernels use host memory in place for as long as it lives. Loans may
/// overlap. Synchronise before ending one.
class HostLoan {
public:
  HostLoan(Device emulated, void *data, size_t bytes);

private:
  std::shared_ptr<void> state;
};

/// A tensor or a number, for one parameter. It owns nothing.
class Argument {
public:
  enum class Kind : uint8_t { Absent, Tensor, Signed, Unsigned, Real };

  /// Stands for an output in `Function::shapes`, or for a workspace left to the runtime.
  Argument() : kind(Kind::Absent) {}
  Argument(const TensorRef &tensor) : kind(Kind::Tensor), tensor(tensor) {}
  Argument(const Array &array) : Argument(array.ref()) {}
  template <std::signed_integral T>
  Argument(T value) : kind(Kind::Signed), integer(value) {}
  template <std::unsigned_integral T>
  Argument(T value) : kind(Kind::Unsigned), integer(static_cast<int64_t>(value)) {}
  template <std::floating_point T>
  Argument(T value) : kind(Kind::Real), real(value) {}

  Kind kind;
  union {
    TensorRef tensor;
    int64_t integer;
    double real;
  };
};

namespace detail {
/// The dimensions and integer scalars that `arguments` fix, for `shapeOf`. Any argument may be
/// absent; the others must agree with the plan in type and shape.
Sizes inferSizes(const Plan &plan, std::span<const Argument> arguments);
} // namespace detail

/// An artifact loaded on one device. Arguments come in the order of the plan's parameters, with
/// the workspaces either all present or all left out.
class Function {
public:
  /// Checks everything, then queues the plan's steps. It never allocates or synchronises.
  void operator()(const Stream &stream, std::span<const Argument> arguments) const;
  void operator()(const Stream &stream, std::initializer_list<Argument> arguments) const {
    (*this)(stream, std::span(arguments));
  }

  /// Throws as a launch would for these arguments, but queues nothing.
  void check(std::span<const Argument> arguments) const;

  /// Gives `stream` the memory for the workspaces that a launch with these arguments leaves out.
  /// Call it before launching or capturing. It does nothing where the plan has no workspace.
  void reserve(const Stream &stream, std::span<const Argument> arguments) const;
  void reserve(const Stream &stream, std::initializer_list<Argument> arguments) const {
    reserve(stream, std::span(arguments));
  }

  /// The shape of every parameter, absent outputs and workspaces included.
  std::vector<std::vector<int64_t>> shapes(std::span<const Argument> arguments) const;
  std::vector<std::vector<int64_t>> shapes(std::initializer_list<Argument> arguments) const {
    return shapes(std::span(arguments));
  }

  Device device() const;
  const Artifact &artifact() const;
  const Plan &plan() const { return artifact().plan(); }

  struct State;

private:
  friend class Device;
  explicit Function(const State *state) : state(state) {}
  const State *state;
};

template <typename T>
Array Device::upload(const std::vector<T> &values, std::vector<int64_t> shape) const {
  if (shape.empty())
    shape = {static_cast<int64_t>(values.size())};
  return upload(dtypeOf<T>(), std::move(shape), std::as_bytes(std::span(values)));
}

} // namespace flyc
#pragma GCC visibility pop
