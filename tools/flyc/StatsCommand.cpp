// flyc stats: a code object's registers, occupancy and instruction counts.
#include "Command.h"
#include "Json.h"
#include "Statistics.h"
#include "Terminal.h"

#include <fmt/core.h>

namespace flyc::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

Json toJson(const std::vector<Figure> &figures) {
  Json object = Json::object();
  for (const Figure &figure : figures)
    object[figure.key] = figure.value;
  return object;
}

Json toJson(const InstructionMix &mix) {
  Json object = toJson(classFigures(mix));
  object["opcodes"] = mix.opcodes;
  return object;
}

double restPerMatrix(const InstructionMix &mix) {
  return double(mix.total - mix.matrix) / mix.matrix;
}

Json toJson(const KernelStats &kernel) {
  Json object = {{"name", kernel.name}};
  object.update(toJson(resourceFigures(kernel)));
  object["occupancy_limit"] = kernel.occupancyLimit;
  object["instructions"] = toJson(kernel.instructions);
  object["hot_loop"] = nullptr;
  if (const auto &loop = kernel.hotLoop)
    object["hot_loop"] = {{"address", loop->address},
                          {"rest_per_matrix", loop->steadyPath.matrix
                                                  ? Json(restPerMatrix(loop->steadyPath))
                                                  : Json()},
                          {"steady_path", toJson(loop->steadyPath)},
                          {"body", toJson(loop->body)}};
  return object;
}

/// A row for each figure that the kernel has any of, with the hot loop's share beside it.
Table mixTable(const KernelStats &kernel,
               std::vector<Figure> (*figuresOf)(const InstructionMix &)) {
  Table table = {{"", "kernel"}};
  std::vector<Json> loopColumns;
  if (kernel.hotLoop) {
    table[0].insert(table[0].end(), {"hot loop, steady path", "whole body"});
    loopColumns = {toJson(figuresOf(kernel.hotLoop->steadyPath)),
                   toJson(figuresOf(kernel.hotLoop->body))};
  }
  for (const Figure &figure : figuresOf(kernel.instructions)) {
    if (figure.value == 0)
      continue;
    table.push_back({figure.label, std::to_string(figure.value)});
    for (const Json &column : loopColumns)
      table.back().push_back(std::to_string(column.value(figure.key, 0U)));
  }
  return table;
}

void print(const KernelStats &kernel, const std::string &arch) {
  fmt::print("{} for {}, waves of {}\n", styled(kernel.name, Style::Bold), arch, kernel.waveSize);
  Table summary = {
      {"registers", fmt::format("{} VGPRs, {} AGPRs, {} SGPRs", kernel.used.vgprs,
                                kernel.used.agprs, kernel.used.sgprs)},
      {"spills", fmt::format("{} VGPRs, {} SGPRs", kernel.vgprSpills, kernel.sgprSpills)},
      {"memory", fmt::format("{} B of LDS, {} B of scratch a lane, {} B of code", kernel.ldsBytes,
                             kernel.scratchBytes, kernel.codeBytes)},
      {"occupancy",
       fmt::format("{} per SIMD (limit: {})", kernel.occupancy, kernel.occupancyLimit)},
      {"loops", fmt::format("{} (waterfalls: {})", kernel.loops, kernel.waterfallLoops)}};
  if (const auto &loop = kernel.hotLoop) {
    summary.push_back({"hot loop", fmt::format("at {:#x}", loop->address)});
    if (loop->steadyPath.matrix)
      summary.back().back() += fmt::format(", {:.2f} other instructions per matrix instruction",
                                           restPerMatrix(loop->steadyPath));
  }
  if (kernel.undecodedWords)
    summary.push_back({"undecoded", fmt::format("{} words, so the counts are unreliable",
                                                kernel.undecodedWords)});
  Table counts = mixTable(kernel, classFigures);
  Table opcodes = mixTable(kernel, opcodeFigures);
  counts.insert(counts.end(), opcodes.begin() + 1, opcodes.end());
  printTable(summary, 2);
  fmt::print("\n");
  printTable(counts, 2);
}

class StatsCommand : public Command {
public:
  void declare(Arguments &arguments) override {
    arguments.positional("FILE", path, "A code object");
    arguments.option("--kernel", "TEXT", filter, "Only the kernels whose name contains this");
    arguments.flag("--json", json, "Print the report as JSON");
  }

  int run() override {
    CodeObjectStats object = readStats(path, filter);
    Json kernels = Json::array();
    for (const KernelStats &kernel : object.kernels) {
      if (json) {
        kernels.push_back(toJson(kernel));
        continue;
      }
      if (&kernel != &object.kernels.front())
        fmt::print("\n");
      print(kernel, object.arch);
    }
    if (json)
      printJson({{"path", path}, {"arch", object.arch}, {"kernels", kernels}});
    return success;
  }

private:
  std::string path;
  std::string filter;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeStatsCommand() { return std::make_unique<StatsCommand>(); }

} // namespace flyc::cli
