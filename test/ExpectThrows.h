// Checks that a statement throws, and what it says.
#pragma once

#include "flyc/Error.h"

#include <gtest/gtest.h>

#include <string_view>

/// Expects `statement` to throw `Type` with `fragment` in its message.
#define EXPECT_THROWS(Type, statement, fragment)                                                   \
  try {                                                                                            \
    statement;                                                                                     \
    ADD_FAILURE() << "nothing was thrown by " #statement;                                          \
  } catch (const Type &error) {                                                                    \
    EXPECT_NE(std::string_view(error.what()).find(fragment), std::string_view::npos)               \
        << "the message is: " << error.what();                                                     \
  }
