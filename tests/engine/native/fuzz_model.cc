// For libFuzzer: loads any bytes as a model and, if they are accepted, runs it on any inputs.
#include <cstdlib>
#include <cstring>
#include <random>

#include "lce.h"

namespace {

// The work of an inference grows with the square of this, and a slow model is no finding.
constexpr uint64_t kMemoryLimit = 1 << 20;

// Indices and divisors are values, and so are checked only when their op runs.
bool IsBadValue(lce_status status) {
  return status == LCE_INVALID_ARGUMENT && (std::strstr(lce_last_error(), "holds the index") ||
                                            std::strstr(lce_last_error(), "an integer by zero"));
}

bool LoadAndRun(const uint8_t* model, size_t size, const char* path, std::minstd_rand& random,
                const lce_shape* shape = nullptr) {
  const lce_options options = {sizeof options, random() % 8 == 0 ? 3 : 1, path, kMemoryLimit, shape,
                               shape ? 1u : 0u};
  lce_interpreter* interpreter = nullptr;
  if (const lce_status status = lce_create(model, size, &options, &interpreter)) {
    // Any other status comes from an exception that no check meant to throw.
    const bool is_refusal = status == LCE_INVALID_MODEL || status == LCE_UNSUPPORTED ||
                            status == LCE_OUT_OF_MEMORY || IsBadValue(status) ||
                            (status == LCE_INVALID_ARGUMENT && shape);
    if (!is_refusal || interpreter != nullptr || *lce_last_error() == '\0') std::abort();
    return false;
  }
  uint8_t noise[509];
  for (uint8_t& byte : noise) byte = static_cast<uint8_t>(random() >> 8);
  for (size_t i = 0; const lce_tensor* input = lce_input(interpreter, i); ++i) {
    for (size_t at = 0; at < input->bytes; at += sizeof noise) {
      std::memcpy(static_cast<char*>(input->data) + at, noise,
                  std::min(sizeof noise, input->bytes - at));
    }
  }
  const lce_status status = lce_invoke(interpreter);
  if (status != LCE_OK && !IsBadValue(status)) std::abort();
  for (size_t i = 0; const lce_tensor* output = lce_output(interpreter, i); ++i) {
    std::memcpy(noise, static_cast<char*>(output->data) + output->bytes - 1, 1);
  }
  lce_destroy(interpreter);
  return true;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  uint32_t seed = 0;
  for (size_t i = 0; i < size; i += 7) seed = seed * 31 + data[i];
  std::minstd_rand random(seed);
  if (random() % 4 == 0) {
    int32_t sizes[4];
    for (int32_t& axis : sizes) axis = static_cast<int32_t>(1 + random() % 8);
    const lce_shape shape = {nullptr, random() % 2 == 0 ? 2 : 4, sizes};
    LoadAndRun(data, size, nullptr, random, &shape);
  }
  for (size_t i = 0; const char* path = lce_available_kernel_path(i); ++i) {
    if (!LoadAndRun(data, size, path, random)) return 0;
  }
  if (random() % 8 == 0) LoadAndRun(data, size, "reference", random);
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Moving bytes breaks a FlatBuffer's offsets, so mostly put an awkward number in place of another.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::minstd_rand random(seed);
  if (size < 8 || random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  for (int tries = 0; tries < 16; ++tries) {
    uint8_t* const at = data + random() % (size / 4) * 4;
    uint32_t value;
    std::memcpy(&value, at, sizeof value);
    if (value + 256 > 1280 && tries < 15) continue;  // Probably a weight.
    const uint32_t nudge = random() % 3 - 1;
    const uint32_t choices[] = {value + nudge, value * 2, static_cast<uint32_t>(random() % 9 - 2),
                                (1u << random() % 32) + nudge};
    std::memcpy(at, &choices[random() % 4], sizeof value);
    break;
  }
  return size;
}
