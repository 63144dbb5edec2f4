#include "Fuzz/Readers.h"

#include "Compiler/Cache.h"
#include "Compiler/Digest.h"
#include "Explain/Explain.h"
#include "Fuzz/Inputs.h"
#include "Fuzz/MachineCode.h"
#include "ISA/Assembly.h"
#include "ISA/CodeObject.h"
#include "Registry/Tuning.h"
#include "Support/Files.h"
#include "Tune/CandidateFolder.h"
#include "Tune/Goldens.h"
#include "Tune/Journal.h"
#include "Tune/RecordedRounds.h"
#include "flyc/HostArray.h"
#include "flyc/Jit.h"
#include "runtime/PtxPlans.h"

#include <algorithm>
#include <filesystem>

namespace flyc::fuzz {
namespace {

/// The files of a folder of the checkout, in a fixed order.
Seeds sourceFiles(const std::string &folder, std::string_view extension) {
  Seeds names, texts;
  for (const auto &entry : std::filesystem::directory_iterator(FLYC_SOURCE_DIR "/" + folder))
    if (entry.path().extension() == extension)
      names.push_back(folder + "/" + entry.path().filename().string());
  std::ranges::sort(names);
  std::ranges::transform(names, std::back_inserter(texts), sourceFile);
  return texts;
}

std::string withoutComments(std::string text, std::string_view comment) {
  for (size_t at = 0; (at = text.find(comment, at)) != text.npos;)
    text.erase(at, text.find('\n', at) - at);
  return text;
}

std::vector<Plan> plans() {
  Plan printing = test::axpyPlan();
  printing.printFormats = {{"{} and {}", {i32, f16}}};
  return {printing, test::negatedSumsPlan(), test::splitGemmPlan()};
}

Seeds artifactSeeds() {
  Seeds seeds = {asText(compileSample("assembly-scc", "gfx950").bytes())};
  for (const Plan &plan : plans()) {
    seeds.push_back(asText(test::artifactWithoutCode(plan).bytes()));
    seeds.push_back(asText(test::emptyPtxArtifact(plan).bytes()));
  }
  return seeds;
}

/// Goes on to bind arguments, since a launch trusts a plan that has been read.
void readArtifact(std::string_view input) {
  const Artifact artifact = Artifact::fromBytes(asBytes(input));
  const Plan &plan = artifact.plan();
  signature(plan);
  artifact.ptx();
  // hipModuleLoadData is given no length.
  if (input[offsetof(Elf64_Ehdr, e_machine)] == char(EM_AMDGPU))
    require(isa::CodeObject::imageSize(input.data()) <= input.size(), "HIP stays in the artifact");
  Sizes sizes;
  for (const Dimension &dimension : plan.dimensions)
    sizes[dimension.name] = dimension.multipleOf;
  for (const Parameter &parameter : plan.parameters)
    sizes[parameter.name] = 2;
  const Device device = Device::emulate("gfx950");
  std::vector<Argument> arguments;
  for (const Parameter &parameter : plan.parameters)
    if (parameter.kind == Parameter::Kind::Scalar)
      arguments.emplace_back(2);
    else
      arguments.emplace_back(TensorRef(device, nullptr, parameter.type, shapeOf(parameter, sizes)));
  detail::inferSizes(plan, arguments);
}

Seeds formulaSeeds() {
  return {"ceildiv(n, 64) * min(m, 3) - -4", "select(n <= m || n != 0 && m > 1, n / m, n % m)",
          "max((n + 9223372036854775807) * 2, a.stride0 == 1)"};
}

void readFormula(std::string_view input) {
  const Formula formula = Formula::parse(input);
  try {
    require(Formula::parse(formula.str()) == formula, "a formula reads back as it is printed");
  } catch (const Error &error) {
    require(false, error.what());
  }
  formula.evaluate({{"n", 100}, {"m", -1}, {"a.stride0", 1}});
}

const std::string cacheHeader = "flyc cache 1\n";

void useScratchCache() {
  setenv("FLYC_CACHE_DIR", scratchFolder().c_str(), 1);
  cache::clearMemory();
}

/// What follows an entry's digest: one as the compiler writes it, and a small one with a finding.
Seeds cacheSeeds() {
  useScratchCache();
  const Program program =
      Program::parse(sourceFile("test/CodeGen/assembly-scc.mlir"), "", "gfx950");
  compile(program, {.cache = CacheMode::On});
  const std::string path = scratchFolder() + "/" + cacheKey(program) + ".flyc";
  const std::string written = readFile(path).substr(cacheHeader.size() + digestLength);
  std::filesystem::remove(path);
  std::string withFinding;
  for (const std::string &field :
       Seeds{"label", asText(test::artifactWithoutCode(test::axpyPlan()).bytes()), "spill",
             "warning", "k", "64", "s_nop 0", "k.cpp", "7", "message", "1", "note"}) {
    const uint64_t length = field.size();
    withFinding += asText(std::as_bytes(std::span(&length, 1))) + field;
  }
  return {written, withFinding};
}

/// Gives the input its right digest, or nothing past that check would run.
void readCacheEntry(std::string_view input) {
  useScratchCache();
  const std::string key(digestLength, 'a');
  asFile(key + ".flyc", cacheHeader + digest({key, input}).append(input));
  cache::list();
  if (!cache::find(key))
    throw Error("a miss");
}

Seeds npySeeds() {
  Seeds seeds;
  for (const DType type : {f32, bf16, f4e2m1, boolean, i64}) {
    const std::string path = scratchFolder() + "/seed.npy";
    writeNpy(path, HostArray(type, {2, 1, 4}));
    seeds.push_back(withChoice(unsigned(type), readFile(path)));
    std::string turned = seeds.back();
    std::ranges::replace(turned, '<', '>');
    seeds.push_back(turned.replace(turned.find("False"), 5, "True "));
  }
  return seeds;
}

void readNpyFile(std::string_view input) {
  const unsigned type = takeChoice(input, unsigned(f64) + 2);
  const HostArray array = readNpy(asFile("array.npy", input),
                                  type > unsigned(f64) ? std::nullopt : std::optional(DType(type)));
  if (array.size() > 0)
    array.get(array.size() - 1);
}

Seeds layoutSeeds() {
  Seeds seeds;
  for (const char *expression :
       {"composition((6,2):(8,2), (4,3):(3,1))", "logical_divide((4,6):(6,1), [2:2, 3])",
        "zipped_product((2,2):(1,2), (3,4))", "left_inverse(complement((2,3):(3,12), 72))",
        "right_inverse(raked_product((2,2), row_major((2,3))))", "slice((4,(2,3)), (_,(1,_)))",
        "crd2idx(idx2crd(7, (4,4)), composition(xor(2,0,2), make_layout(4:4, 4:1)))",
        "recast(tiled_divide(coalesce(filter((4,2,4):(1,0,4)), (1)), 4), f16, 8)",
        "get(flatten(blocked_product(column_major((2,2)), (2,2))), 1)", "xor(3,3,3)", "atoms()",
        "read(bf16, shared_layout(bf16, (32,64), a(mma(bf16))), transposed(b(mma(bf16))), 2)",
        "write(f32, row_major((16,16)), blocked((16,16), 4, 1))",
        "scale(atom(mfma_scale_f32_16x16x128_f8f6f4, f4e2m1))", "c(v_mfma_f32_16x16x32_bf16)",
        "dist(registers [4:(0,1)], lanes [16:(1,0), 4:(0,4)], waves [2:(0,0)])",
        "cosize(logical_product(tiled_product(2:1, 3), zipped_divide(size(8), 2)))"})
    seeds.push_back(withChoice(1 + seeds.size() % 3 * std::size(targets), expression));
  return seeds;
}

void readLayoutExpression(std::string_view input) {
  const unsigned choice = takeChoice(input, 3 * std::size(targets));
  explain::explain(
      input, {explain::Format(choice / std::size(targets)), targets[choice % std::size(targets)]});
}

/// Every program of the lit tests, wrong ones too.
Seeds dialectSeeds() {
  Seeds seeds;
  for (const char *folder : {"test/CodeGen", "test/Conversion", "test/Dialect"})
    for (std::string text : sourceFiles(folder, ".mlir"))
      for (size_t end = 0; end != text.npos; text.erase(0, end + 1)) {
        end = text.find("\n// -----");
        const std::string program = withoutComments(text.substr(0, end), "//");
        const bool isWrong = text.find("expected-error") < end;
        for (unsigned target = 0; target < std::size(targets); ++target)
          if (!isWrong || target == 1)
            seeds.push_back(withChoice(target, program));
      }
  return seeds;
}

/// Goes as far as LLVM IR. Past that, a crash is caught and reported.
void readDialect(std::string_view input) {
  const char *target = targets[takeChoice(input, std::size(targets))];
  const Program program = Program::parse(input, "input.mlir", target);
  program.text(/*withLocations=*/true);
  program.signature();
  emit(program, Stage::Llvm);
}

Seeds assemblySeeds() {
  return {withChoice(1, "s_mov_b64 s[4:5], exec\nv_cmpx_lt_i32 vcc, $0, ${2:n}\n"
                        "ds_write_b32 $0, v7 offset:16\ns_mov_b64 exec, s[4:5]\n"),
          withChoice(2, ".set n, 2 * (3 + 1)\n.rept 2\ns_add_co_u32 $1, $1, n\n.endr\n"
                        ".p2align 4\n.Lend${:uid}:\ns_cbranch_scc1 .Lend${:uid}\n"),
          withChoice(3, ".if 1\nv_dual_mov_b32 v0, v1 :: v_dual_add_f32 v3, 1.0, v2\n.else\n"
                        ".long 0xbf800000\n.endif\ns_wait_loadcnt 0 ; $$\n")};
}

void readInlineAssembly(std::string_view input) {
  const auto arch = isa::Arch(takeChoice(input, amdTargetCount));
  isa::analyseAssembly(input, {{'v'}, {'s'}, {'i', 1, 5}}, arch);
}

Seeds irSeeds() {
  Seeds seeds = sourceFiles("test/faults", ".ll");
  for (std::string &text : seeds)
    text = withoutComments(text, "; ");
  return seeds;
}

void readLlvmIr(std::string_view input) { checkLlvmIr(input, "input.ll", "gfx950"); }

Seeds tableSeeds() {
  const std::string table = sourceFile("kernels/tuning.txt");
  return {table.substr(0, table.find('\n', 400) + 1)};
}

void readTuningTable(std::string_view input) {
  TuningTable table = TuningTable::parse(input, "tuning.txt");
  if (!table.rows().empty())
    table.put(TuningRow(table.rows().front()));
  table.str();
}

Seeds goldenSeeds() { return sourceFiles("kernels/goldens", ".txt"); }

void readGoldens(std::string_view input) {
  static const auto current = tune::parseGoldens(sourceFile("kernels/goldens/moe.txt"), "");
  const std::vector<tune::GateCase> goldens = tune::parseGoldens(input, "goldens.txt");
  tune::compareWithGoldens(goldens, current);
  tune::formatGoldens(goldens);
}

Seeds journalSeeds() {
  const std::string path = asFile("progress.txt", "");
  tune::Journal journal(path);
  for (const Plan &plan : plans())
    journal.put(test::artifactWithoutCode(plan), {1, 2.5, plan.name});
  return {readFile(path)};
}

void readJournal(std::string_view input) { tune::Journal(asFile("progress.txt", input)).remove(); }

Seeds candidateSeeds() {
  Plan plan = test::axpyPlan();
  plan.configuration = "tile=64";
  const tune::Sweep sweep{plan.name, plan.arch, {{"n", 5}}, {{"alpha", 2}}, {{{"tile", 64}}}};
  tune::CandidateFolder(scratchFolder()).save(sweep, {test::artifactWithoutCode(plan)});
  return {readFile(scratchFolder() + "/candidates.txt")};
}

void readCandidates(std::string_view input) {
  // The files that it names must stay in the scratch folder.
  std::string list(input);
  std::ranges::replace(list, '/', '_');
  asFile("candidates.txt", list);
  const tune::CandidateFolder folder(scratchFolder());
  for (const tune::Sweep &sweep : folder.sweeps())
    for (const Settings &candidate : sweep.candidates)
      folder.load(sweep, candidate);
}

Seeds roundsSeeds() {
  return {"\"before\";after\n0.55;0.54\n0.56;1e-1\n0.55;0.5\n3;2\n1;1\n", "1,2\n3,4\n"};
}

void readRounds(std::string_view input) {
  const tune::RecordedRounds rounds = tune::parseRounds(std::string(input), "rounds.csv");
  tune::judge(rounds.sides[0], rounds.sides[1]);
}

} // namespace

const std::vector<Reader> &readers() {
  static const std::vector<Reader> table = {
      {"code_object", Form::Binary, 100, codeObjectSeeds, inspectCodeObject},
      {"instructions", Form::Binary, 100, instructionSeeds, inspectInstructions},
      {"module", Form::Binary, 100, codeObjectSeeds, runCodeObject},
      {"hostile_kernel", Form::Binary, 100, hostileKernelSeeds, runHostileKernel},
      {"artifact", Form::Binary, 1000, artifactSeeds, readArtifact},
      {"formula", Form::Text, 500, formulaSeeds, readFormula},
      {"cache_entry", Form::Binary, 200, cacheSeeds, readCacheEntry},
      {"npy", Form::Text, 500, npySeeds, readNpyFile},
      {"layout", Form::Text, 200, layoutSeeds, readLayoutExpression},
      {"dialect", Form::Text, 200, dialectSeeds, readDialect},
      {"assembly", Form::Text, 100, assemblySeeds, readInlineAssembly},
      {"llvm_ir", Form::Text, 30, irSeeds, readLlvmIr},
      {"tuning_table", Form::Text, 200, tableSeeds, readTuningTable},
      {"goldens", Form::Text, 100, goldenSeeds, readGoldens},
      {"journal", Form::Text, 200, journalSeeds, readJournal},
      {"candidates", Form::Text, 200, candidateSeeds, readCandidates},
      {"rounds", Form::Text, 200, roundsSeeds, readRounds},
  };
  return table;
}

} // namespace flyc::fuzz
