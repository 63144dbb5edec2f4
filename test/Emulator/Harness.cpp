// Builds small kernels and runs them on the emulator.
#include "Emulator/Harness.h"

#include "ISA/Assembler.h"
#include "Support/Files.h"

#include <lld/Common/Driver.h>

#include <filesystem>
#include <random>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

namespace flyc::emu::test {
namespace {

class TemporaryFile {
public:
  explicit TemporaryFile(const char *suffix)
      : path(fmt::format("{}flyc-emulator-{}{}", testing::TempDir(), getpid(), suffix)) {}
  ~TemporaryFile() { std::filesystem::remove(path); }

  const std::string path;
};

std::string link(const TemporaryFile &object) {
  TemporaryFile output(".hsaco");
  const char *arguments[] = {"ld.lld", "-shared",          "--threads=1", object.path.c_str(),
                             "-o",     output.path.c_str()};
  if (lld::lldMain(arguments, llvm::outs(), llvm::errs(), {{lld::Gnu, &lld::elf::link}}).retCode)
    throw std::runtime_error("the kernel does not link");
  return readFile(output.path);
}

Kernel loadImage(const std::string &image, const std::string &name) {
  Kernel kernel;
  check(hipModuleLoadData(&kernel.module, image.data()));
  check(hipModuleGetFunction(&kernel.function, kernel.module, name.c_str()));
  return kernel;
}

constexpr const char *gfx9Prologue = R"(
.macro wait_all
  s_waitcnt vmcnt(0) lgkmcnt(0)
.endm
.macro barrier
  s_barrier
.endm
s_mov_b32 s16, s2
v_readfirstlane_b32 s17, v0
s_lshr_b32 s17, s17, 6
)";

constexpr const char *gfx12Prologue = R"(
.macro wait_all
  s_wait_loadcnt_dscnt 0
  s_wait_storecnt 0
  s_wait_kmcnt 0
.endm
.macro barrier
  s_barrier_signal -1
  s_barrier_wait -1
.endm
s_mov_b32 s16, ttmp9
s_bfe_u32 s17, ttmp8, 0x50019
)";

} // namespace

void check(int hipError) {
  if (hipError != 0)
    throw std::runtime_error(fmt::format("{}: {}", hipGetErrorName(hipError), flycEmuLastError()));
}

Words randomWords(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  Words words(count);
  for (uint32_t &word : words)
    word = random();
  return words;
}

long peakKibibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

testing::AssertionResult says(const std::string &text, const std::vector<std::string> &fragments) {
  for (const std::string &fragment : fragments)
    if (text.find(fragment) == std::string::npos)
      return testing::AssertionFailure() << "'" << fragment << "' is not in: " << text;
  return testing::AssertionSuccess();
}

Words Buffer::read() const {
  Words words(count);
  check(hipMemcpy(words.data(), address, count * 4, hipMemcpyDefault));
  return words;
}

FencedPage::FencedPage()
    : pages(static_cast<char *>(
          mmap(nullptr, 3 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  mprotect(pages + bytes, bytes, PROT_READ | PROT_WRITE);
  check(flycEmuLendHostMemory(pages + bytes, bytes));
}

FencedPage::~FencedPage() {
  flycEmuReclaimHostMemory(pages + bytes, bytes);
  munmap(pages, 3 * bytes);
}

Gpu::Gpu(const std::string &arch, int index)
    : arch(arch), isGfx9(arch.starts_with("gfx9")), waveSize(isGfx9 ? 64 : 32) {
  check(flycEmuOpenDevice(arch.c_str(), index, &ordinal));
  check(hipSetDevice(ordinal));
  check(flycEmuResetCounters(ordinal));
  set("sanitize", 1);
  set("threads", 2);
  set("seed", 0);
  set("compute_units", 32);
  set("step_limit", 1 << 26);
}

void Gpu::set(const char *option, int64_t value) const {
  check(flycEmuSetOption(ordinal, option, value));
}

std::map<std::string, int64_t> Gpu::counters() const {
  std::map<std::string, int64_t> result;
  auto add = [](void *map, const char *name, int64_t value) {
    (*static_cast<decltype(result) *>(map))[name] = value;
  };
  check(flycEmuReadCounters(ordinal, add, &result));
  return result;
}

Buffer Gpu::unwritten(size_t count) {
  Buffer buffer = {.count = count};
  check(hipMalloc(&buffer.address, count * 4));
  return buffer;
}

Buffer Gpu::upload(const Words &words) {
  Buffer buffer = unwritten(words.size());
  check(hipMemcpy(buffer.address, words.data(), words.size() * 4, hipMemcpyDefault));
  return buffer;
}

std::string Gpu::imageOf(std::string body, const std::string &directives) const {
  std::ranges::replace(body, ';', '\n');
  bool setsVgprs = directives.find("next_free_vgpr") != std::string::npos;
  std::string source = fmt::format(R"(
.text
.globl k
.p2align 8
.type k,@function
k:
{}
s_load_dwordx8 s[8:15], s[0:1], 0
v_lshlrev_b32 v1, 2, v0
wait_all
{}
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_sgpr 64
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  {}
  {}
  {}
.end_amdhsa_kernel
)",
                                   isGfx9 ? gfx9Prologue : gfx12Prologue, body,
                                   setsVgprs ? "" : ".amdhsa_next_free_vgpr 128",
                                   isGfx9 ? ".amdhsa_accum_offset 96" : "", directives);
  std::vector<std::byte> bytes = isa::assemble(source, isa::parseArch(arch));
  TemporaryFile object(".o");
  writeFile(object.path, {reinterpret_cast<const char *>(bytes.data()), bytes.size()});
  return link(object);
}

Kernel Gpu::assemble(std::string body, const std::string &directives) const {
  return loadImage(imageOf(std::move(body), directives), "k");
}

Kernel Gpu::compile(const std::string &ir) const {
  TemporaryFile source(".ll");
  TemporaryFile object(".o");
  writeFile(source.path, ir);
  std::string command =
      fmt::format("'{}' -mtriple=amdgcn-amd-amdhsa -mcpu={} -filetype=obj '{}' -o '{}'", FLYC_LLC,
                  arch, source.path, object.path);
  if (std::system(command.c_str()) != 0) // NOLINT(bugprone-command-processor)
    throw std::runtime_error("the kernel does not compile");
  return loadImage(link(object), "k");
}

Kernel Gpu::load(const std::string &path, const std::string &name) {
  return loadImage(readFile(path), name);
}

int Gpu::launch(Kernel kernel, const std::vector<Buffer> &buffers, Shape shape,
                void *stream) const {
  std::array<void *, 4> pointers{};
  for (size_t i = 0; i < buffers.size(); ++i)
    pointers.at(i) = buffers[i].address;
  size_t size = sizeof pointers;
  void *extra[] = {reinterpret_cast<void *>(1), static_cast<void *>(pointers.data()),
                   reinterpret_cast<void *>(2), &size, reinterpret_cast<void *>(3)};
  if (shape.block[0] == 0)
    shape.block[0] = waveSize;

  struct Attribute {
    uint64_t id;
    std::array<unsigned, 16> value;
  } cluster = {4, {shape.cluster[0], shape.cluster[1], shape.cluster[2]}};
  struct Config {
    Size grid, block;
    unsigned ldsBytes;
    void *stream;
    Attribute *attributes;
    unsigned attributeCount;
  } config = {shape.grid, shape.block, shape.ldsBytes, stream, &cluster, 1};
  check(hipSetDevice(ordinal));
  return hipDrvLaunchKernelEx(&config, kernel.function, nullptr, extra);
}

std::string Gpu::run(Kernel kernel, const std::vector<Buffer> &buffers, Shape shape) const {
  check(launch(kernel, buffers, shape));
  return synchronize();
}

std::string Gpu::synchronize() { return hipDeviceSynchronize() == 0 ? clean : flycEmuLastError(); }

} // namespace flyc::emu::test
