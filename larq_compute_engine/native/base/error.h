// Inside the engine a failure is an exception; api.cc turns it into a status and a message.
#ifndef LCE_BASE_ERROR_H_
#define LCE_BASE_ERROR_H_

#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "lce.h"

namespace lce {

class Error : public std::runtime_error {
 public:
  Error(lce_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  lce_status status() const { return status_; }

 private:
  lce_status status_;
};

template <typename T>
void Append(std::string& text, const T& part) {
  if constexpr (std::is_arithmetic_v<T>) {
    text += std::to_string(part);
  } else {
    text += part;
  }
}

template <typename T>
void Append(std::string& text, const std::vector<T>& list) {
  text += '[';
  for (size_t i = 0; i < list.size(); ++i) {
    if (i > 0) text += ", ";
    Append(text, list[i]);
  }
  text += ']';
}

// Joins strings, numbers and lists into a message.
template <typename... Parts>
std::string Concat(const Parts&... parts) {
  std::string text;
  (Append(text, parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn]] __attribute__((noinline, cold)) void Fail(lce_status status, const Parts&... parts) {
  throw Error(status, Concat(parts...));
}

// A rule of the format.
template <typename... Parts>
void Require(bool condition, const Parts&... parts) {
  if (!condition) Fail(LCE_INVALID_MODEL, parts...);
}

// A limit of this engine.
template <typename... Parts>
void RequireSupported(bool condition, const Parts&... parts) {
  if (!condition) Fail(LCE_UNSUPPORTED, parts...);
}

}  // namespace lce

#endif  // LCE_BASE_ERROR_H_
