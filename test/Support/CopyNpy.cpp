// What the NumPy tests drive: copy_npy FROM TO [EXPECTED_TYPE|- [CONVERT_TO]].
#include "flyc/Error.h"
#include "flyc/HostArray.h"

#include <cstdio>

int main(int argc, char **argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    flyc::HostArray array =
        flyc::readNpy(words.at(0), words.size() > 2 ? flyc::parseDType(words[2]) : std::nullopt);
    std::puts(array.describe().c_str());
    if (words.size() > 3)
      array = array.converted(flyc::parseDType(words[3]).value());
    flyc::writeNpy(words.at(1), array);
  } catch (const flyc::Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
