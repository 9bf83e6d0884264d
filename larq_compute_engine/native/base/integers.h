#ifndef LCE_BASE_INTEGERS_H_
#define LCE_BASE_INTEGERS_H_

#include <cstddef>
#include <cstdint>

namespace lce {

constexpr int kBitsPerWord = 32;

template <typename T, typename U>
constexpr T CeilDiv(T value, U divisor) {
  return (value + static_cast<T>(divisor) - 1) / static_cast<T>(divisor);
}

template <typename T, typename U>
constexpr T RoundUp(T value, U multiple) {
  return CeilDiv(value, multiple) * static_cast<T>(multiple);
}

template <typename T>
constexpr T PackedWords(T channels) {
  return CeilDiv(channels, kBitsPerWord);
}

// Half open.
struct Range {
  size_t begin;
  size_t end;
  constexpr size_t size() const { return end - begin; }
};

// One of the `parts` stretches of `items`, whose sizes differ by at most 1.
constexpr Range EvenPart(uint64_t items, size_t part, size_t parts) {
  return {static_cast<size_t>(items * part / parts),
          static_cast<size_t>(items * (part + 1) / parts)};
}

}  // namespace lce

#endif  // LCE_BASE_INTEGERS_H_
