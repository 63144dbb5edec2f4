// Compares our declaration of a driver's entry point with its vendor's.
#pragma once

#include <type_traits>

namespace flyc {

/// A type as the calling convention sees it: an enumeration is an int, a handle an untyped pointer.
template <typename T>
struct Erased {
  using Type = T;
};
template <typename T>
  requires std::is_enum_v<T> && (sizeof(T) == sizeof(int))
struct Erased<T> {
  using Type = int;
};
template <typename T>
struct Erased<T *> {
  using Type = std::conditional_t<std::is_class_v<T>, void, typename Erased<T>::Type> *;
};

template <typename Result, typename... Parameters>
struct Erased<Result (*)(Parameters...)> {
  using Type = typename Erased<Result>::Type (*)(typename Erased<Parameters>::Type...);
};

template <typename Ours, typename Theirs>
constexpr bool matches = std::is_same_v<Ours, typename Erased<Theirs>::Type>;

} // namespace flyc
