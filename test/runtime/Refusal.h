// Asserts on the text of an error.
#pragma once

#include "flyc/Error.h"

#include <gtest/gtest.h>

namespace flyc::test {

template <typename Thrown = Error, typename Action>
testing::AssertionResult refuses(const Action &action, std::string_view expected) {
  try {
    action();
  } catch (const Thrown &error) {
    if (std::string_view(error.what()).find(expected) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the error was: " << error.what();
  }
  return testing::AssertionFailure() << "there was no error";
}

} // namespace flyc::test

#define EXPECT_REFUSED(statement, expected)                                                        \
  EXPECT_TRUE(::flyc::test::refuses([&] { statement; }, expected))
