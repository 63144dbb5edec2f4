#include "Fuzz/MachineCode.h"

#include "Emulator/Harness.h"
#include "Fuzz/Inputs.h"
#include "ISA/CodeObject.h"
#include "ISA/Decoder.h"
#include "ISA/TestKernel.h"
#include "Support/Files.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace flyc::fuzz {
namespace {

using emu::test::Buffer;
using emu::test::FencedPage;
using emu::test::Gpu;
using emu::test::Words;

std::vector<std::pair<unsigned, Artifact>> samples() {
  std::vector<std::pair<unsigned, Artifact>> all = {{0, compileSample("hints", targets[0])},
                                                    {1, compileSample("dma-waits", targets[1])}};
  for (unsigned target = 0; target < amdTargetCount; ++target)
    all.emplace_back(target, compileSample("pointer-table", targets[target]));
  return all;
}

/// An object file whose one kernel is `code`.
std::vector<std::byte> objectWith(isa::Arch arch, std::string_view code) {
  static std::map<isa::Arch, std::string> empty;
  if (!empty.contains(arch))
    empty[arch] = asText(isa::test::makeKernel(arch, ""));
  std::string file = empty[arch];
  file.resize((file.size() + 255) / 256 * 256);
  Elf64_Ehdr header;
  std::memcpy(&header, file.data(), sizeof header);
  for (Elf64_Shdr &section :
       std::span(reinterpret_cast<Elf64_Shdr *>(&file[header.e_shoff]), header.e_shnum))
    if (section.sh_flags & SHF_EXECINSTR) {
      section.sh_offset = file.size();
      section.sh_size = code.size();
    }
  const std::span<const std::byte> bytes = asBytes(file.append(code));
  return {bytes.begin(), bytes.end()};
}

/// One word that is no instruction would end the checks, or the kernel.
std::string withoutIllegalWords(isa::Arch arch, std::string_view code) {
  static std::map<isa::Arch, isa::Decoder> decoders;
  const isa::Decoder &decoder = decoders.try_emplace(arch, arch).first->second;
  std::string kept;
  for (const isa::Instruction &instruction : decoder.decodeAll(asBytes(code), 0))
    if (instruction.valid)
      kept += code.substr(instruction.address, instruction.size);
  return kept;
}

void requireSuccess(int hipError) {
  constexpr int outOfMemory = 2, unknown = 999;
  require(hipError != outOfMemory && hipError != unknown, flycEmuLastError());
  if (hipError != 0)
    throw Error(flycEmuLastError());
}

/// What a kernel is given to aim at. AddressSanitizer watches the emulator's own memory.
class Range {
public:
  static Range &get() {
    static auto *const range = new Range; // The emulator may end before a destructor would run.
    return *range;
  }

  /// Launches every kernel of `image` on one wave.
  void run(const Gpu &gpu, std::string_view image, const std::vector<Buffer> &arguments) const {
    gpu.set("threads", 1);
    gpu.set("step_limit", 2000);
    void *module = nullptr;
    requireSuccess(hipModuleLoad(&module, asFile("kernel.hsaco", image).c_str()));
    const std::unique_ptr<void, int (*)(void *)> loaded(module, hipModuleUnload);
    const isa::CodeObject object = isa::CodeObject::load(asBytes(image));
    for (const isa::Kernel &kernel : object.kernels()) {
      void *function = nullptr;
      requireSuccess(hipModuleGetFunction(&function, module, kernel.name.c_str()));
      requireSuccess(gpu.launch({module, function}, arguments, {.ldsBytes = 1024}));
      const int outcome = hipDeviceSynchronize();
      require(std::ranges::count(host, emu::test::poison) == std::ssize(host),
              "a kernel leaves the host's memory alone");
      requireSuccess(outcome);
    }
  }

  /// Values for the SGPRs, then those of each lane's VGPRs: `registerCount` words a row.
  Buffer registerValues(unsigned seed) {
    if (!tables.contains(seed))
      tables[seed] = Gpu::upload(makeRegisterValues(seed));
    return tables[seed];
  }

  static constexpr unsigned registerCount = 128;
  FencedPage page;

private:
  Words makeRegisterValues(unsigned seed) const {
    std::mt19937 random(seed);
    auto at = [&](int64_t offset) { return uint64_t(page.at(offset).address); };
    const uint64_t pairs[] = {0,
                              0x0000000400000040,
                              0x000003fc000003f0,
                              0x7fffffff80000000,
                              UINT64_MAX,
                              at(0),
                              at(1024),
                              at(FencedPage::bytes - 1024),
                              at(FencedPage::bytes - 4),
                              uint64_t(host.data()),
                              0x0002700080000000, // The ends of gfx9's buffer descriptors,
                              0x3102700080000000, // and of gfx12's.
                              uint64_t(random()) << 32 | random()};
    Words words(65 * registerCount);
    for (unsigned reg = 0; reg < registerCount; reg += 2) {
      auto put = [&](unsigned row, uint64_t pair) {
        std::memcpy(&words[row * registerCount + reg], &pair, sizeof pair);
      };
      put(0, pairs[random() % std::size(pairs)]);
      const uint64_t first = pairs[random() % std::size(pairs)], stride = random() % 2 * 16;
      for (unsigned lane = 0; lane < 64; ++lane)
        put(1 + lane, first + lane * stride);
    }
    return words;
  }

  Words host = Words(1024, emu::test::poison);
  std::map<unsigned, Buffer> tables;
};

constexpr size_t holeBytes = 128;

/// A kernel that fills its registers from its first argument, and then has a hole of s_nops.
const std::string &kernelWithHole(const Gpu &gpu) {
  static std::map<std::string, std::string> images;
  if (images.contains(gpu.arch))
    return images[gpu.arch];
  constexpr unsigned rowBytes = 4 * Range::registerCount;
  std::string body = fmt::format("v_mul_u32_u24 v0, {}, v0;", rowBytes);
  for (unsigned reg = 4; reg <= Range::registerCount; reg += 4) {
    const unsigned first = Range::registerCount - reg; // The address is in v0.
    body += fmt::format("global_load_dwordx4 v[{}:{}], v0, s[8:9] offset:{};", first, first + 3,
                        rowBytes + 4 * first);
  }
  for (int first = 80; first >= 0; first -= 16)
    body += fmt::format("s_load_dwordx16 s[{}:{}], s[8:9], {};", first, first + 15, 4 * first);
  body += fmt::format("wait_all; s_mov_b32 m0, 4; .rept {}; s_nop 7; .endr", holeBytes / 4);
  return images[gpu.arch] = gpu.imageOf(body, ".amdhsa_private_segment_fixed_size 1024");
}

} // namespace

Seeds codeObjectSeeds() {
  Seeds seeds;
  for (const auto &[target, artifact] : samples())
    seeds.push_back(asText(artifact.bytes()));
  // Object files, with line tables of versions 4 and 5.
  for (const std::string files : {"", ".file 0 \"/here\" \"main.s\";"})
    seeds.push_back(asText(isa::test::makeKernel(
        isa::Arch::Gfx950, files + ".file 1 \"k.s\"; .loc 1 2; ds_read_b32 v1, v0; .loc 1 9;"
                                   "v_mov_b32 v2, v1")));
  // Data, with a relocation.
  seeds.push_back(Gpu().imageOf("s_endpgm; .data; .globl x; .type x,@object; x: .quad x; .text"));
  return seeds;
}

void inspectCodeObject(std::string_view input) {
  const isa::CodeObject object = isa::CodeObject::load(asBytes(input));
  for (const isa::Symbol &function : object.functions())
    object.sourceLine(function.address + function.size / 2);
  for (const Finding &finding : check(asBytes(input)).findings)
    finding.str();
  stats(asBytes(input));
  // Without the source, since a damaged line table could name any file.
  disassemble(asBytes(input));
}

void runCodeObject(std::string_view input) {
  const Gpu gpu(targets[unsigned(isa::CodeObject::load(asBytes(input)).arch())]);
  gpu.set("sanitize", input.size() % 2);
  const Buffer page = Range::get().page.at(0);
  Range::get().run(gpu, input, {page, page, page, page});
}

Seeds instructionSeeds() {
  Seeds seeds;
  for (const auto &[target, artifact] : samples()) {
    const isa::CodeObject object = isa::CodeObject::load(artifact.bytes());
    for (const isa::Kernel &kernel : object.kernels())
      seeds.push_back(withChoice(target, asText(object.code(kernel)).substr(0, 768)));
  }
  return seeds;
}

void inspectInstructions(std::string_view input) {
  const auto arch = isa::Arch(takeChoice(input, amdTargetCount));
  const std::vector<std::byte> object = objectWith(arch, withoutIllegalWords(arch, input));
  const CheckReport report = check(object);
  stats(object);
  if (report.hasErrors())
    throw Error(report.findings.front().str());
}

Seeds hostileKernelSeeds() {
  Seeds seeds;
  for (unsigned seed = 0; seed < 256; ++seed)
    seeds.push_back(
        withChoice(seed, asText(std::as_bytes(std::span<const uint32_t>(
                             emu::test::randomWords(2 + seed / amdTargetCount % 3, seed))))));
  return seeds;
}

void runHostileKernel(std::string_view input) {
  const unsigned choice = takeChoice(input, 256);
  const unsigned target = choice % amdTargetCount, variant = choice / amdTargetCount;
  const Gpu gpu(targets[target]);
  gpu.set("sanitize", variant % 8 == 7);
  const std::string code = withoutIllegalWords(isa::Arch(target), input.substr(0, holeBytes));
  std::string image = kernelWithHole(gpu);
  constexpr uint32_t nop = 0xbf800007;
  image.replace(image.find(asText(std::as_bytes(std::span(&nop, 1)))), code.size(), code);
  Range::get().run(gpu, image, {Range::get().registerValues(variant)});
}

} // namespace flyc::fuzz
