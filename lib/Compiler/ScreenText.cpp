#include "Compiler/ScreenText.h"

#include "Support/Fail.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

namespace flyc {
namespace {

using llvm::StringRef;

constexpr size_t maxTextMiB = 256;
/// The parsers recurse once for each open bracket, and the printers for each alias too.
constexpr size_t maxDepth = 256;
/// An alias that uses another twice doubles in size, and a message writes it out.
constexpr size_t maxAliasLength = 1 << 16;
/// Numbers and shapes take quadratic time to read.
constexpr size_t maxWordLength = 256;
/// `%x#n` allocates n values, and a constant takes the whole width of its type.
constexpr unsigned maxResultNumber = 4096;
constexpr unsigned maxIntegerBits = 128;

bool isWordLetter(char letter) {
  return llvm::isAlnum(letter) || letter == '_' || letter == '.' || letter == '$';
}

bool exceeds(StringRef digits, unsigned limit) {
  unsigned number = 0;
  return !digits.empty() && (digits.getAsInteger(10, number) || number > limit);
}

class Screen {
public:
  Screen(StringRef text, TextSyntax syntax, std::string_view fileName)
      : text(text), rest(text), isMlir(syntax == TextSyntax::Mlir), fileName(fileName) {}

  void run() {
    if (text.size() > maxTextMiB << 20)
      refuse(fmt::format("the text is larger than {} MiB", maxTextMiB));
    for (skipSpace(); !rest.empty(); skipSpace()) {
      const StringRef token = rest.take_front(tokenLength());
      if (const size_t kind = StringRef("([{<").find(token.front()); kind != StringRef::npos)
        closers += ")]}>"[kind];
      else if (closers.ends_with(token.front()))
        closers.pop_back();
      count({0, token.size()});
      rest = rest.drop_front(token.size());
      if (isMlir) {
        checkWord(token);
        followAliases(token);
      }
    }
  }

private:
  /// Of something with its aliases written out.
  struct Size {
    size_t depth = 0;
    size_t length = 0;
  };

  [[noreturn]] void refuse(const std::string &message) const {
    const int line = 1 + static_cast<int>(text.drop_back(rest.size()).count('\n'));
    throw Error(Loc{fileName.c_str(), line}, message);
  }

  void skipSpace() {
    auto isSpace = [](char letter) { return letter == '\0' || llvm::isSpace(letter); };
    while ((rest = rest.drop_while(isSpace)).starts_with(isMlir ? "//" : ";")) {
      const StringRef comment = rest.take_front(rest.find_first_of("\r\n"));
      // MLIR looks for the end of a dialect's type or attribute without regard to comments.
      if (isMlir && StringRef(closers).contains('>') && comment.find_first_of("<>\"") != rest.npos)
        refuse("a comment within <...> cannot hold angle brackets or quotes");
      rest = rest.drop_front(comment.size());
    }
  }

  size_t tokenLength() const {
    auto endOf = [&](auto continues) {
      return std::min(rest.find_if_not(continues, 1), rest.size());
    };
    if (rest.starts_with("->"))
      return 2;
    if (rest.front() == '"') {
      size_t end = 1;
      while (end < rest.size() && rest[end] != '"')
        end += isMlir && rest[end] == '\\' ? 2 : 1;
      return end + 1;
    }
    if (!StringRef("%#!@^").contains(rest.front()))
      return isWordLetter(rest.front()) ? endOf(isWordLetter) : 1;
    if (rest.size() > 1 && llvm::isDigit(rest[1]))
      return endOf(llvm::isDigit);
    return endOf([](char letter) { return isWordLetter(letter) || letter == '-'; });
  }

  void count(Size size) {
    const size_t depth = closers.size() + size.depth;
    if (depth > maxDepth)
      refuse(fmt::format("brackets nest more than {} deep", maxDepth));
    if (!defined)
      return;
    defined->depth = std::max(defined->depth, depth);
    defined->length += size.length;
    if (defined->length > maxAliasLength)
      refuse(fmt::format("an alias stands for more than {} characters", maxAliasLength));
  }

  void checkWord(StringRef token) const {
    const StringRef stem = token.rtrim("0123456789"), digits = token.drop_front(stem.size());
    if (stem == "#" && !closers.empty() && exceeds(digits, maxResultNumber))
      refuse(fmt::format("an operation has at most {} results", maxResultNumber));
    if (!isWordLetter(token.front()))
      return;
    if (token.size() > maxWordLength)
      refuse(fmt::format("a word or a number is longer than {} characters", maxWordLength));
    if (stem.ends_with("i") && exceeds(digits, maxIntegerBits))
      refuse(fmt::format("flyc has no integers of {} bits", digits.str()));
    // Their expressions nest without brackets.
    if (token == "affine_map" || token == "affine_set")
      refuse(fmt::format("flyc cannot compile {}", token.str()));
  }

  /// A definition lasts until the next one, or until the program starts.
  void followAliases(StringRef token) {
    skipSpace();
    if (token.front() == '#' || token.front() == '!') {
      if (closers.empty() && rest.starts_with("="))
        defined = &aliases[token];
      else
        count(aliases.lookup(token));
    } else if (closers.empty() && (token.front() != '"' || rest.starts_with("("))) {
      if (llvm::is_contained({"module", "builtin.module", "fly.program"}, token.trim('"')))
        defined = nullptr;
    }
  }

  StringRef text, rest;
  bool isMlir;
  std::string fileName;
  /// What each open bracket waits for.
  std::string closers;
  llvm::StringMap<Size> aliases;
  Size *defined = nullptr;
};

} // namespace

void screenText(std::string_view text, TextSyntax syntax, std::string_view fileName) {
  Screen(text, syntax, fileName).run();
}

} // namespace flyc
