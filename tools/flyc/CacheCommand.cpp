// flyc cache: shows, lists, trims or clears the compile cache.
#include "Command.h"
#include "Json.h"
#include "Terminal.h"

#include "Compiler/Cache.h"
#include "Support/Fail.h"

#include <fmt/chrono.h>

namespace flyc::cli {
namespace {

std::string describe(const CacheUsage &usage) {
  return fmt::format("{} {}, {}", usage.entries, usage.entries == 1 ? "entry" : "entries",
                     formatBytes(usage.bytes));
}

class CacheCommand final : public Command {
public:
  void declare(Arguments &arguments) override {
    arguments.positional("ACTION", action, "info (the default), list, trim or clear",
                         Arguments::Need::Optional);
    arguments.positional("SIZE", size, "What trim keeps, such as 200M (the cache's limit)",
                         Arguments::Need::Optional);
    arguments.flag("--json", json, "Print the report as JSON");
    arguments.footer("FLYC_CACHE_DIR names the folder and FLYC_CACHE_SIZE its limit.");
  }

  int run() override {
    Settings{{"action", action}}.choice("action", {"info", "list", "trim", "clear"});
    if (!size.empty() && action != "trim")
      throw UsageError(fmt::format("unexpected argument '{}'", size));
    if (action == "info")
      showInfo();
    else if (action == "list")
      showEntries();
    else
      trim(action == "clear" ? 0 : sizeToKeep());
    return success;
  }

private:
  uint64_t sizeToKeep() const {
    try {
      return size.empty() ? cache::sizeLimit() : cache::parseSize(size);
    } catch (const Error &error) {
      throw UsageError(error.what());
    }
  }

  void showInfo() const {
    const CacheUsage usage = cache::usage();
    if (json)
      printJson({{"directory", cache::directory()},
                 {"entries", usage.entries},
                 {"bytes", usage.bytes},
                 {"limit_bytes", cache::sizeLimit()}});
    else
      printTable({{"folder", cache::directory()},
                  {"holds", describe(usage)},
                  {"limit", formatBytes(cache::sizeLimit())}});
  }

  void showEntries() const {
    Json entries = Json::array();
    std::vector<std::vector<std::string>> rows = {{"key", "size", "last used", "contents"}};
    for (const CacheEntry &entry : cache::list()) {
      const std::time_t used = std::chrono::system_clock::to_time_t(entry.lastUsed);
      entries.push_back({{"key", entry.key},
                         {"label", entry.label},
                         {"damaged", entry.label.empty()},
                         {"bytes", entry.bytes},
                         {"last_used", used}});
      rows.push_back(
          {entry.key.substr(0, 12), formatBytes(entry.bytes),
           fmt::format("{:%F %R}", fmt::localtime(used)),
           entry.label.empty() ? "damaged; it is rebuilt on its next use" : entry.label});
    }
    if (json)
      printJson({{"entries", entries}});
    else if (entries.empty())
      fmt::print("the cache is empty\n");
    else
      printTable(rows);
  }

  void trim(uint64_t keep) const {
    const CacheUsage removed = cache::trim(keep), left = cache::usage();
    if (json)
      printJson({{"removed_entries", removed.entries},
                 {"removed_bytes", removed.bytes},
                 {"entries", left.entries},
                 {"bytes", left.bytes}});
    else
      fmt::print("removed {}; kept {}\n", describe(removed), describe(left));
    if (left.bytes > keep)
      fail("{} still holds {}: it is read-only, or another process is filling it",
           cache::directory(), describe(left));
  }

  std::string action = "info";
  std::string size;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeCacheCommand() { return std::make_unique<CacheCommand>(); }

} // namespace flyc::cli
