#include "Support/Text.h"

#include "Support/Fail.h"

#include <algorithm>

namespace flyc {

std::string decodeText(std::string_view bytes, const std::string &path) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    fail("{} is in UTF-16; save it as UTF-8", path);
  if (bytes.find('\0') != std::string_view::npos)
    fail("{} is not UTF-8 text: it holds a zero byte, as UTF-16 and binary files do", path);
  std::string text;
  for (size_t i = bytes.starts_with("\xef\xbb\xbf") ? 3 : 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r')
      text += bytes[i];
    else if (bytes.substr(i, 2) != "\r\n")
      text += '\n';
  }
  return text;
}

std::string oneLine(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text;
}

} // namespace flyc
