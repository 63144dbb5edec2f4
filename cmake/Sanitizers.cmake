# Builds everything with one of Clang's sanitizers. LLVM and MLIR come ready built, without them.
set(FLYC_SANITIZER "" CACHE STRING "`address` (with UBSan and libFuzzer's coverage), `thread` or empty")
if(NOT FLYC_SANITIZER)
  return()
elseif(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "FLYC_SANITIZER needs Clang, and the compiler is ${CMAKE_CXX_COMPILER}.")
elseif(FLYC_SANITIZER STREQUAL "address")
  # HIP's functions are called through our own declarations, whose types have other names.
  set(flags -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=function
            -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(FLYC_SANITIZER STREQUAL "thread")
  set(flags -fsanitize=thread)
  # These are slow to compile, and hold nothing that threads share. They get the flags of the usual
  # build, so that ccache has them.
  set(plain flyc_check flyc_emulator_alu)
  set(CMAKE_CXX_FLAGS_RELWITHDEBINFO ${CMAKE_CXX_FLAGS_RELEASE})
else()
  message(FATAL_ERROR "FLYC_SANITIZER is '${FLYC_SANITIZER}'; use `address` or `thread`.")
endif()
set(options ${flags} -O1 -gline-tables-only -fno-omit-frame-pointer)
add_compile_options("$<$<NOT:$<IN_LIST:$<TARGET_PROPERTY:NAME>,${plain}>>:${options}>")
add_link_options(${flags})
