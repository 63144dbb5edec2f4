// What the commands' --json reports share.
#pragma once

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

} // namespace flyc::cli
