// Everything that reads input which may be damaged, behind one signature. The fuzzer and the
// suite's quick run share this table.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace flyc::fuzz {

using Seeds = std::vector<std::string>;

enum class Form { Binary, Text };

struct Reader {
  std::string name;
  Form form;
  /// How many damaged inputs the suite tries.
  int quickRuns;
  /// Inputs to start from, made by the product or taken from the other tests.
  Seeds (*seeds)();
  /// Refuses bad input with a flyc::Error. Anything else that it throws is a fault.
  void (*read)(std::string_view input);
};

const std::vector<Reader> &readers();

/// `input` with one change. Text changes by whole words and lines, so that it often still parses,
/// and may take them from `other`.
std::string mutate(std::string input, Form form, std::string_view other, std::mt19937 &random);

} // namespace flyc::fuzz
