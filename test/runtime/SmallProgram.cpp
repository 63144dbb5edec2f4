// A program that links only the runtime. It prints an artifact's signature.
#include "flyc/Runtime.h"

#include <cstdio>

int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i)
    std::puts(signature(flyc::Device::open().load(flyc::Artifact::load(argv[i])).plan()).c_str());
}
