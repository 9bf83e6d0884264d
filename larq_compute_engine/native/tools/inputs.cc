#include "tools/inputs.h"

#include <algorithm>
#include <cstdio>
#include <random>
#include <stdexcept>

#include "tools/utf8.h"

namespace lce::tools {
namespace {

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find(separator, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
  }
  return parts;
}

void FillRandomly(const lce_tensor& input, std::minstd_rand& random) {
  if (input.type == LCE_FLOAT32) {
    std::uniform_real_distribution<float> uniform(-0.5f, 0.5f);
    std::generate_n(static_cast<float*>(input.data), input.bytes / sizeof(float),
                    [&] { return uniform(random); });
    return;
  }
  const unsigned mask = input.type == LCE_BOOL ? 1 : 0xff;
  std::generate_n(static_cast<uint8_t*>(input.data), input.bytes,
                  [&] { return static_cast<uint8_t>(random() >> 8 & mask); });
}

void FillFromFile(const lce_tensor& input, const std::string& path) {
  std::FILE* file = OpenFile(path, "rb");
  if (file == nullptr) throw std::runtime_error("cannot open the input file " + path);
  const bool fits =
      std::fread(input.data, 1, input.bytes, file) == input.bytes && std::fgetc(file) == EOF;
  std::fclose(file);
  if (!fits) {
    throw std::runtime_error(path + " must hold exactly the " + std::to_string(input.bytes) +
                             " raw bytes of input '" + input.name + "'");
  }
}

void CheckShapes(const lce_interpreter* interpreter, std::string asked) {
  std::string shapes;
  for (size_t i = 0; const lce_tensor* input = lce_input(interpreter, i); ++i) {
    if (i > 0) shapes += ':';
    for (int32_t axis = 0; axis < input->rank; ++axis) {
      shapes += (axis > 0 ? "," : "") + std::to_string(input->shape[axis]);
    }
  }
  asked.erase(std::remove(asked.begin(), asked.end(), ' '), asked.end());
  if (!asked.empty() && asked != shapes) {
    throw std::runtime_error("--input_layer_shape is " + asked + ", but the model's is " + shapes +
                             "; inputs are never resized, so convert the model at that size");
  }
}

}  // namespace

void FillInputs(const lce_interpreter* interpreter, const Flags& flags) {
  CheckShapes(interpreter, flags.input_layer_shape);
  std::vector<std::string> names = Split(flags.input_layer, ',');
  const size_t count = lce_input_count(interpreter);
  if (!names.empty() && names.size() != count) {
    throw std::runtime_error("--input_layer must name all " + std::to_string(count) + " inputs");
  }
  std::minstd_rand random;
  for (size_t i = 0; i < count; ++i) {
    FillRandomly(*lce_input(interpreter, i), random);
    if (names.size() == i) names.emplace_back(lce_input(interpreter, i)->name);
  }
  // Names and paths may both hold colons, so an entry is matched by its start.
  for (const std::string& entry : Split(flags.input_layer_value_files, ',')) {
    const auto name = std::find_if(names.begin(), names.end(), [&](const std::string& candidate) {
      return entry.rfind(candidate + ':', 0) == 0;
    });
    if (name == names.end()) {
      throw std::runtime_error("--input_layer_value_files has '" + entry +
                               "', which is not NAME:FILE; name the inputs with --input_layer");
    }
    FillFromFile(*lce_input(interpreter, name - names.begin()), entry.substr(name->size() + 1));
  }
}

}  // namespace lce::tools
