// What the commands' --json reports share.
#pragma once

#include "flyc/Check.h"
#include "flyc/Settings.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace flyc::cli {

using Json = nlohmann::ordered_json;

/// Paths need not be UTF-8, so bytes that are not become replacement characters.
inline void printJson(const Json &report) {
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

/// A setting's value as a number or a boolean where it is one, and otherwise as a string.
inline Json settingToJson(const std::string &text) {
  const Json parsed = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return parsed.is_number() || parsed.is_boolean() ? parsed : Json(text);
}

inline Json toJson(const Settings &settings) {
  Json object = Json::object();
  for (const auto &[name, value] : settings)
    object[name] = settingToJson(value);
  return object;
}

inline Json toJson(const Finding &finding) {
  return {{"id", finding.id},
          {"severity", finding.severity == Severity::Error ? "error" : "warning"},
          {"kernel", finding.kernel},
          {"address", finding.address ? Json(*finding.address) : Json()},
          {"instruction", finding.instruction},
          {"file", finding.line ? Json(finding.file) : Json()},
          {"line", finding.line ? Json(finding.line) : Json()},
          {"message", finding.message},
          {"notes", finding.notes}};
}

} // namespace flyc::cli
