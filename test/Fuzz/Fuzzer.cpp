// Runs one reader under libFuzzer.
//
//   fuzzer                             lists the readers
//   fuzzer READER FOLDER [OPTION...]   puts the seeds in FOLDER, and keeps there what finds new
//   code fuzzer READER FILE...              reads each file once
#include "Fuzz/Readers.h"
#include "Support/Files.h"
#include "flyc/Error.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

namespace {

using namespace flyc::fuzz;

const Reader *reader;
Seeds seeds;

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  try {
    reader->read({reinterpret_cast<const char *>(data), size});
  } catch (const flyc::Error &) { // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}

/// libFuzzer's own changes learn from comparisons, and ours know words and fields.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 3 == 0)
    return LLVMFuzzerMutate(data, size, room);
  const std::string changed = mutate({reinterpret_cast<const char *>(data), size}, reader->form,
                                     seeds[random() % seeds.size()], random);
  return changed.copy(reinterpret_cast<char *>(data), room);
}

/// Takes the reader's name out of the arguments, and leaves the rest to libFuzzer.
extern "C" int LLVMFuzzerInitialize(int *count, char ***arguments) {
  int &argc = *count;
  char **&argv = *arguments;
  const auto named = std::ranges::find(readers(), argc > 2 ? argv[1] : "", &Reader::name);
  if (named == readers().end()) {
    if (argc > 1)
      fmt::print(stderr, "give a folder or files, after one of these readers:\n");
    for (const Reader &each : readers())
      fmt::print("{}\n", each.name);
    std::exit(argc > 1 ? 2 : 0);
  }
  reader = &*named;
  seeds = reader->seeds();
  if (!std::filesystem::is_regular_file(argv[2])) {
    std::filesystem::create_directories(argv[2]);
    for (size_t i = 0; i < seeds.size(); ++i)
      flyc::writeFile(fmt::format("{}/seed-{}", argv[2], i), seeds[i]);
  }
  argv[1] = argv[0];
  ++argv;
  --argc;
  return 0;
}
