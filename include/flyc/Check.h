// Inspects an AMD code object, ours or anyone's, without running it.
//
//   flyc::CheckReport report = flyc::check(bytes);
//   for (const flyc::Finding &finding : report.findings)
//     std::puts(finding.str().c_str());
//
//   gemm.cpp:31: error: v[2:3] is read before its load has been waited for [unwaited-result]
//     in gemm at 0x1a4c: global_store_dwordx2 v1, v[2:3], s[2:3]
//     note: ds_read_b64_tr_b16 v[2:3], v1 at 0x1a44 needs s_waitcnt lgkmcnt(0)
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

enum class Severity { Warning, Error };

struct Finding {
  std::string id; ///< Such as "unwaited-result".
  Severity severity = Severity::Error;
  std::string kernel;
  std::optional<uint64_t> address; ///< Absent if no one machine instruction is at fault.
  std::string instruction;
  std::string file; ///< Empty without a line table.
  unsigned line = 0;
  std::string message;
  std::vector<std::string> notes;

  /// The diagnostic as shown above, with no final newline.
  std::string str() const;
};

struct CheckReport {
  std::string arch;
  std::vector<std::string> kernels;
  std::vector<Finding> findings;
  /// What the checks could not follow, a sentence each. No finding there means nothing.
  std::vector<std::string> unanalysed;

  bool hasErrors() const;
  /// Drops the findings whose id is in `allowed`; with `strict`, the other warnings become
  /// errors. An unknown id is an Error.
  void applyPolicy(std::span<const std::string> allowed, bool strict);
};

/// Every id that the checker or the emulator reports.
std::span<const std::string_view> findingIds();

CheckReport check(std::span<const std::byte> codeObject);
/// Checks the inline assembly in LLVM IR (text or bitcode), then compiles it and checks the result.
/// `arch` may be empty if the functions carry a "target-cpu". `name` appears in diagnostics.
CheckReport checkLlvmIr(std::string_view ir, std::string_view name, std::string_view arch);

/// Instructions by class. The classes add up to `total`; the last five are subsets or sums.
struct InstructionMix {
  unsigned total = 0;
  unsigned matrix = 0;
  unsigned valu = 0;
  unsigned salu = 0;
  unsigned smem = 0;
  unsigned lds = 0;
  unsigned vmem = 0;
  unsigned waitcnt = 0;
  unsigned nop = 0;
  unsigned barrier = 0;
  unsigned branch = 0;
  unsigned other = 0;

  unsigned transcendental = 0;
  unsigned agprMoves = 0;
  unsigned loadsToLds = 0;
  unsigned scratchAccesses = 0;
  unsigned nopWaitStates = 0;

  /// By mnemonic, without encoding suffixes. Both halves of a dual-issue pair count.
  std::map<std::string, unsigned> opcodes;
};

struct LoopStats {
  uint64_t address = 0;
  /// One trip by the way with the most matrix instructions and, of those, the shortest.
  InstructionMix steadyPath;
  /// Every instruction of the loop, skippable or not.
  InstructionMix body;
};

struct RegisterCounts {
  unsigned vgprs = 0;
  unsigned agprs = 0;
  unsigned sgprs = 0;
};

struct KernelStats {
  std::string name;
  unsigned waveSize = 0;
  unsigned codeBytes = 0;
  RegisterCounts declared; ///< By the metadata, where gfx9's `vgprs` includes the AGPRs.
  RegisterCounts used;     ///< The highest named, plus one.
  unsigned vgprSpills = 0;
  unsigned sgprSpills = 0;
  unsigned ldsBytes = 0;
  unsigned scratchBytes = 0;
  /// Waves per SIMD, for the largest workgroup that the kernel allows and no dynamic LDS.
  unsigned occupancy = 0;
  std::string occupancyLimit; ///< "vgprs", "sgprs", "lds" or "hardware".
  unsigned loops = 0;
  unsigned waterfallLoops = 0;
  unsigned undecodedWords = 0;
  InstructionMix instructions;
  /// The innermost loop with the most matrix instructions, or else the largest innermost loop.
  std::optional<LoopStats> hotLoop;
};

struct CodeObjectStats {
  std::string arch;
  std::vector<KernelStats> kernels;
};

CodeObjectStats stats(std::span<const std::byte> codeObject);

/// LLVM's syntax, with labels for functions and branch targets. `withSource` adds the author's
/// lines as `;` comments.
std::string disassemble(std::span<const std::byte> codeObject, bool withSource = false);

} // namespace flyc
#pragma GCC visibility pop
