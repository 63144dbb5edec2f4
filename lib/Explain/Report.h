// The description of a value, for a person and for a program.
#pragma once

#include "Explain/Figure.h"
#include "Explain/Object.h"

#include <nlohmann/json.hpp>

namespace flyc::explain {

using Json = nlohmann::ordered_json;

struct Report {
  Figure figure;
  Json facts;
};

/// A table shows at most this many rows and columns, and a caption says so.
inline constexpr int64_t tableLimit = 128;

/// As an expression would give it.
std::string expressionFor(const SharedLayout &shared);

/// An empty table for the first rows and columns of a matrix.
Grid clippedGrid(std::string caption, int64_t rows, int64_t columns);

Report report(const IntTuple &tuple);
Report report(const Layout &layout);
Report report(const Tiler &tiler);
Report report(const Swizzle &swizzle);
Report report(const SharedLayout &swizzled);
Report report(const Slice &slice);
Report report(const Dist &dist);
Report report(const MmaAtom &atom);
Report report(const AtomList &list);
Report report(const LdsAccess &access);

} // namespace flyc::explain
