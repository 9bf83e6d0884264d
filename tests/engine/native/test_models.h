#ifndef LCE_TESTS_TEST_MODELS_H_
#define LCE_TESTS_TEST_MODELS_H_

#include <memory>
#include <string>

#include "lce.h"

namespace lce::test {

constexpr const char* kModelNames[] = {"grouped_dilated", "int8", "packed_chain", "residual"};

inline std::string ModelPath(const std::string& name) {
  return LCE_TEST_MODELS "/" + name + ".tflite";
}

using Owned = std::unique_ptr<lce_interpreter, void (*)(lce_interpreter*)>;

}  // namespace lce::test

#endif  // LCE_TESTS_TEST_MODELS_H_
