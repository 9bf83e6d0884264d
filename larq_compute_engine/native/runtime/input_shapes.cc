#include "runtime/input_shapes.h"

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "ops/binary_convolution.h"
#include "ops/convolution.h"
#include "runtime/validate.h"

namespace lce {
namespace {

size_t FindInput(const Graph& graph, const std::string& name) {
  constexpr size_t kMaxListed = 20;
  std::vector<size_t> by_key, by_tensor;
  std::vector<std::string> names;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (graph.InputName(i) == name) by_key.push_back(i);
    if (graph.tensors[graph.inputs[i]].name == name) by_tensor.push_back(i);
    if (i < kMaxListed) names.push_back(graph.InputName(i));
  }
  const std::vector<size_t>& found = by_key.empty() ? by_tensor : by_key;
  if (found.empty()) {
    Fail(LCE_INVALID_ARGUMENT, "the model has no input named '", name, "'; choose from ", names);
  }
  if (found.size() > 1) {
    Fail(LCE_INVALID_ARGUMENT, "several inputs are named '", name, "'; give the shapes in order");
  }
  return found[0];
}

// One for each input, in their order.
std::vector<Shape> ResolveShapes(const Graph& graph, const std::vector<InputShape>& given) {
  std::vector<Shape> shapes;
  for (const int index : graph.inputs) shapes.push_back(graph.tensors[index].shape);
  std::vector<bool> is_given(shapes.size());
  for (size_t entry = 0; entry < given.size(); ++entry) {
    const auto& [name, shape] = given[entry];
    if (!name && given.size() != shapes.size()) {
      Fail(LCE_INVALID_ARGUMENT, "the model has ", shapes.size(), " inputs, but got ", given.size(),
           " shapes; give one for each");
    }
    const size_t i = name ? FindInput(graph, *name) : entry;
    if (is_given[i]) Fail(LCE_INVALID_ARGUMENT, "input '", graph.InputName(i), "' got two shapes");
    is_given[i] = true;
    if (!shape) continue;
    const Tensor& input = graph.tensors[graph.inputs[i]];
    if ((input.has_rank && shape->size() != input.shape.size()) ||
        std::any_of(shape->begin(), shape->end(), [](int32_t size) { return size < 1; })) {
      Fail(LCE_INVALID_ARGUMENT, "input '", graph.InputName(i), "' has shape ", input.signature,
           ", and cannot take ", *shape, "; give a positive size for each axis, the batch too");
    }
    shapes[i] = *shape;
  }
  return shapes;
}

void ValidateResized(Graph& graph, const std::vector<Shape>& shapes) {
  bool is_resized = false;
  for (size_t i = 0; i < shapes.size(); ++i) {
    Shape& shape = graph.tensors[graph.inputs[i]].shape;
    is_resized |= shape != shapes[i];
    shape = shapes[i];
  }
  // The declared shapes were for other inputs.
  for (Tensor& tensor : graph.tensors) tensor.has_rank &= !is_resized;
  Validate(graph);
}

// An open axis is stored as 1, which is often too small for the model.
void ValidateAsStored(Graph& graph) {
  std::string advice;
  for (size_t i = 0; i < graph.inputs.size() && advice.empty(); ++i) {
    const Tensor& input = graph.tensors[graph.inputs[i]];
    const Shape& open = input.signature;
    if (open.size() < 2 || std::find(open.begin() + 1, open.end(), -1) == open.end()) continue;
    advice = Concat(". Input '", graph.InputName(i), "' has the open shape ", open, ", taken as ",
                    input.shape, "; give its sizes with input_shapes or --input_layer_shape");
  }
  try {
    Validate(graph);
  } catch (const Error& error) {
    Fail(error.status(), error.what(), advice);
  }
}

// An op's operand and result, with the sizes that the file fixes and with the new ones.
struct Resizing {
  const Op& op;
  const Shape& old_input;
  const Shape& old_output;
  const Shape& input;
  const Shape& output;
};

// The op does nothing to the axes that changed, and nothing else has changed with them.
bool PassesThrough(const Resizing& r) {
  if (r.input.size() != r.old_input.size() || r.output.size() != r.old_output.size()) return false;
  for (size_t axis = 0; axis < std::max(r.input.size(), r.output.size()); ++axis) {
    const bool input_changed = axis < r.input.size() && r.input[axis] != r.old_input[axis];
    const bool output_changed = axis < r.output.size() && r.output[axis] != r.old_output[axis];
    if (input_changed != output_changed) return false;
    if (!input_changed) continue;
    if (r.input[axis] != r.output[axis] || r.old_input[axis] != r.old_output[axis]) return false;
  }
  return true;
}

// A window that covered the whole image stood for a global pool, and would now miss a part.
bool WasNoGlobalPool(const Resizing& r) {
  const auto was_global = [&](size_t axis) {
    return r.old_output[axis] == 1 && r.input[axis] != r.old_input[axis];
  };
  return !was_global(1) && !was_global(2);
}

// A converter turns a PAD before a convolution into SAME padding if the two agree at the file's
// size. They then agree at just the sizes that leave the same remainder by the stride.
template <typename Options>
bool KeepsPadding(const Resizing& r) {
  const Sliding& sliding = r.op.as<Options>().sliding;
  const auto keeps = [&](const WindowAxis& window, size_t axis) {
    return window.taps == 1 || (r.input[axis] - r.old_input[axis]) % window.stride == 0;
  };
  return !sliding.same_padding || (keeps(sliding.rows, 1) && keeps(sliding.columns, 2));
}

bool KeepsLowBitPadding(const Resizing& r) {
  using binary_convolution::Options;
  return r.op.as<Options>().low_bit.transposed || KeepsPadding<Options>(r);
}

// The ops that read the bits have the number of channels built in.
bool KeepsChannels(const Resizing& r) { return r.input.back() == r.old_input.back(); }

struct SizeRule {
  std::string_view op;
  size_t operand;
  bool (*holds)(const Resizing&);
};

// The ops into which a converter builds sizes, and whose own checks may still pass with others.
constexpr SizeRule kSizeRules[] = {
    {"AVERAGE_POOL_2D", 0, WasNoGlobalPool},
    {"BROADCAST_TO", 0, PassesThrough},
    {"CONV_2D", 0, KeepsPadding<convolution::Options>},
    {"DEPTHWISE_CONV_2D", 0, KeepsPadding<convolution::Options>},
    {"FULLY_CONNECTED", 0, PassesThrough},
    {"GATHER", 0, PassesThrough},
    {"GATHER_ND", 0, PassesThrough},
    {"LceBMaxPool2d", 0, WasNoGlobalPool},
    {"LceBconv2d", 0, KeepsPadding<binary_convolution::Options>},
    {"LceLowBitConv2d", 0, KeepsLowBitPadding},
    {"LceQuantize", 0, KeepsChannels},
    {"LceQuantizeLevels", 0, KeepsChannels},
    {"MAX_POOL_2D", 0, WasNoGlobalPool},
    {"RESHAPE", 0, PassesThrough},
    {"RESIZE_BILINEAR", 0, PassesThrough},
    {"RESIZE_NEAREST_NEIGHBOR", 0, PassesThrough},
    {"SLICE", 0, PassesThrough},
    {"SPLIT_V", 0, PassesThrough},
    {"STRIDED_SLICE", 0, PassesThrough},
    {"TRANSPOSE_CONV", 2, PassesThrough},
};

void RefuseBuiltInSizes(const Graph& fixed, const Graph& resized) {
  for (const Op& op : resized.ops) {
    for (const SizeRule& rule : kSizeRules) {
      if (rule.op != std::string_view(op.definition->name)) continue;
      const int input = op.inputs[rule.operand];
      const int output = op.outputs[0];
      const Resizing r = {op, fixed.tensors[input].shape, fixed.tensors[output].shape,
                          resized.tensors[input].shape, resized.tensors[output].shape};
      Require(r.input == r.old_input || rule.holds(r), "the ", op.label, " that writes '",
              resized.tensors[output].name, "' was made for ", r.old_input, ", not ", r.input);
    }
  }
}

}  // namespace

void ValidateWithShapes(Graph& graph, const std::vector<InputShape>& given) {
  ValidateInputIndices(graph);
  if (given.empty()) return ValidateAsStored(graph);

  const std::vector<Shape> shapes = ResolveShapes(graph, given);
  std::vector<Shape> signatures;
  std::vector<Shape> allowed = shapes;  // With the file's sizes, where it fixes them.
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Tensor& input = graph.tensors[graph.inputs[i]];
    signatures.push_back(input.signature);
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.signature[axis] != -1) allowed[i][axis] = input.shape[axis];
    }
  }
  try {
    if (allowed == shapes) return ValidateResized(graph, shapes);
    Graph fixed = graph;
    ValidateResized(fixed, allowed);
    ValidateResized(graph, shapes);
    RefuseBuiltInSizes(fixed, graph);
  } catch (const Error& error) {
    if (error.status() != LCE_INVALID_MODEL) throw;
    Fail(LCE_INVALID_ARGUMENT, "the model cannot take the input shapes ", shapes, ": ",
         error.what(), ". The file has ", signatures,
         allowed == shapes ? "; choose other sizes for its open axes"
                           : "; convert the model at the new size, or with open axes");
  }
}

}  // namespace lce
