// Registers the dialect, and reads and prints its types and attributes.
#include "Dialect/Fly/Fly.h"

#include "Dialect/Fly/FlyDialect.cpp.inc"
#include "Dialect/Fly/FlyEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/Fly/FlyAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Fly/FlyTypes.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Fly/FlyOps.cpp.inc"

namespace fly {
namespace {

struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<DistAttr>(attribute))
      return AliasResult::NoAlias;
    os << "dist";
    return AliasResult::FinalAlias;
  }
};

/// Reads `name [count:(step), ...]`. All steps have `rank` coordinates, which the first one sets.
ParseResult parseModes(AsmParser &parser, StringRef name, Dist::Modes &modes, int &rank) {
  auto parseMode = [&]() -> ParseResult {
    const SMLoc where = parser.getCurrentLocation();
    Dist::Mode &mode = modes.emplace_back();
    Shape step;
    if (parser.parseInteger(mode.size) || parser.parseColon() ||
        parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                       [&] { return parser.parseInteger(step.emplace_back()); }))
      return failure();
    if (rank != 0 && std::ssize(step) != rank)
      return parser.emitError(where) << "expected a step with " << rank << " coordinates";
    rank = static_cast<int>(step.size());
    for (auto [axis, stride] : llvm::enumerate(step)) {
      if (stride == 0)
        continue;
      if (mode.stride != 0)
        return parser.emitError(where, "a mode steps along one axis only");
      mode.axis = static_cast<int>(axis);
      mode.stride = stride;
    }
    return success();
  };
  return failure(parser.parseKeyword(name) ||
                 parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseMode));
}

/// Copies a nested tuple of integers to `text`, for the layout library to read.
ParseResult parseTuple(AsmParser &parser, std::string &text) {
  int depth = 0;
  while (true) {
    for (; succeeded(parser.parseOptionalLParen()); ++depth)
      text += '(';
    int64_t number = 0;
    if (parser.parseInteger(number))
      return failure();
    text += std::to_string(number);
    for (; depth > 0 && succeeded(parser.parseOptionalRParen()); --depth)
      text += ')';
    if (depth == 0)
      return success();
    if (parser.parseComma())
      return failure();
    text += ',';
  }
}

} // namespace

void FlyDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "Dialect/Fly/FlyAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "Dialect/Fly/FlyTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Fly/FlyOps.cpp.inc"
      >();
  addInterfaces<Aliases>();
}

Attribute DistAttr::parse(AsmParser &parser, Type) {
  const SMLoc where = parser.getCurrentLocation();
  Dist::Modes registers;
  Dist::Modes lanes;
  Dist::Modes waves;
  int rank = 0;
  if (parser.parseLess() || parseModes(parser, "registers", registers, rank) ||
      parser.parseComma() || parseModes(parser, "lanes", lanes, rank) || parser.parseComma() ||
      parseModes(parser, "waves", waves, rank) || parser.parseGreater())
    return {};
  try {
    return get(parser.getContext(), Dist(rank, registers, lanes, waves));
  } catch (const flyc::Error &error) {
    parser.emitError(where, error.what());
    return {};
  }
}

void DistAttr::print(AsmPrinter &printer) const { printer << '<' << getDist().str() << '>'; }

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  const SMLoc where = parser.getCurrentLocation();
  std::string shape;
  std::string stride;
  if (parser.parseLess() || parseTuple(parser, shape) || parser.parseColon() ||
      parseTuple(parser, stride))
    return {};
  flyc::Swizzle swizzle;
  if (succeeded(parser.parseOptionalComma()) &&
      (parser.parseKeyword("xor") || parser.parseLParen() || parser.parseInteger(swizzle.bits) ||
       parser.parseComma() || parser.parseInteger(swizzle.base) || parser.parseComma() ||
       parser.parseInteger(swizzle.shift) || parser.parseRParen()))
    return {};
  if (parser.parseGreater())
    return {};
  try {
    return get(parser.getContext(), flyc::Layout::parse(shape + ":" + stride), swizzle);
  } catch (const flyc::Error &error) {
    parser.emitError(where, error.what());
    return {};
  }
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<' << getLayout().str();
  if (getSwizzle().bits != 0)
    printer << ", " << getSwizzle().str();
  printer << '>';
}

Type ViewType::parse(AsmParser &parser) {
  const SMLoc where = parser.getCurrentLocation();
  if (parser.parseLess())
    return {};
  const FailureOr<Space> space = FieldParser<Space>::parse(parser);
  SmallVector<int64_t> shape;
  Type element;
  if (failed(space) || parser.parseComma() || parser.parseDimensionList(shape) ||
      parser.parseType(element) || parser.parseGreater())
    return {};
  return parser.getChecked<ViewType>(where, parser.getContext(), *space, shape, element);
}

void ViewType::print(AsmPrinter &printer) const {
  printer << '<' << stringifySpace(getSpace()) << ", ";
  printer.printDimensionList(getShape());
  printer << 'x' << getElementType() << '>';
}

LogicalResult ViewType::verify(function_ref<InFlightDiagnostic()> emitError, Space,
                               ArrayRef<int64_t> shape, Type element) {
  if (shape.empty() || std::ssize(shape) > Dist::maxRank)
    return emitError() << "a view has 1 to " << Dist::maxRank << " axes, not " << shape.size();
  for (int64_t extent : shape)
    if (extent != ShapedType::kDynamic && (extent < 1 || extent > INT32_MAX))
      return emitError() << "a view's static extents must be from 1 to 2^31 - 1, not " << extent;
  if (!toDType(element) || element.isInteger(1))
    return emitError() << "memory cannot hold elements of type " << element;
  return success();
}

} // namespace fly
