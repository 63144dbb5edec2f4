// Collects a context's error messages for as long as it lives, to be thrown as a flyc::Error.
#pragma once

#include "Dialect/Fly/Fly.h"

namespace fly {

class Diagnostics {
public:
  explicit Diagnostics(MLIRContext *context);
  /// What has been reported since the last call.
  flyc::Error take();

private:
  std::string text;
  bool isLocated = false;
  ScopedDiagnosticHandler handler;
};

flyc::Error toError(const OpError &error);

} // namespace fly
