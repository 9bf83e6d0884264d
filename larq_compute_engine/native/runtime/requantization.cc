#include "runtime/requantization.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ops/binary_convolution.h"

namespace lce {
namespace {

using binary_convolution::kResidual;

bool HasOneInt8Scale(const Tensor& tensor) {
  return tensor.type == Type::kInt8 && tensor.scales.size() == 1;
}

// The kernel rounds before it saturates, which is right only for sums that are under 2^22 steps.
bool SumsAreModerate(const Graph& graph, const Op& bconv, int residual, int output) {
  const auto input = [&](size_t position) { return &graph.tensors[bconv.inputs[position]]; };
  const Shape& filter = input(binary_convolution::kFilter)->shape;
  const double bits = double{kBitsPerWord} * ElementCount(filter, 1);
  const double limit = std::min(0x1p21 * graph.tensors[output].scales[0], FLT_MAX / 2.0) -
                       double{UINT8_MAX} * graph.tensors[residual].scales[0];
  for (int32_t channel = 0; channel < filter[0]; ++channel) {
    const float multiplier = input(binary_convolution::kMultiplier)->values<float>()[channel];
    const float bias = input(binary_convolution::kBias)->values<float>()[channel];
    if (!(3 * bits * std::abs(multiplier) + std::abs(bias) < limit)) return false;
  }
  return true;
}

}  // namespace

void FuseRequantization(Graph& graph) {
  std::vector<int> readers = graph.ReaderCounts();
  std::vector<int> stored_as(graph.tensors.size(), kNoTensor);  // What DEQUANTIZE made it from.
  std::vector<Op*> writer_of(graph.tensors.size());
  const auto read_stored = [&](int& input) {
    --readers[input];
    input = stored_as[input];
  };

  // A binary convolution that adds its residual in float, and has one output, of this type.
  const auto is_block = [&](const Op* op, Type type) {
    return op != nullptr && op->Is(OpKind::kBinaryConv) && op->HasInput(kResidual) &&
           graph.tensors[op->as<binary_convolution::Options>().result].type == Type::kFloat32 &&
           op->outputs.size() == 1 && graph.tensors[op->outputs[0]].type == type;
  };
  const auto absorb_quantize = [&](const Op& op) {
    Op* block = writer_of[op.inputs[0]];
    if (!is_block(block, Type::kFloat32) || readers[op.inputs[0]] != 1 ||
        !HasOneInt8Scale(graph.tensors[op.outputs[0]])) {
      return false;
    }
    int& residual = block->inputs[kResidual];
    if (stored_as[residual] == kNoTensor ||
        !SumsAreModerate(graph, *block, stored_as[residual], op.outputs[0])) {
      return false;
    }
    read_stored(residual);
    block->label += "+" + op.label;
    block->outputs = op.outputs;
    writer_of[op.outputs[0]] = block;
    return true;
  };
  const auto absorb_binarizer = [&](const Op& op) {
    Op* block = writer_of[op.inputs[0]];
    if (!is_block(block, Type::kInt8)) return false;
    block->label += "+" + op.label;
    block->outputs.push_back(op.outputs[0]);
    return true;
  };

  for (Op& op : graph.ops) {
    if (op.Is(OpKind::kDequantize) && HasOneInt8Scale(graph.tensors[op.inputs[0]])) {
      stored_as[op.outputs[0]] = op.inputs[0];
    }
    // A scale is positive, so dequantizing keeps signs.
    if (op.Is(OpKind::kPackSigns) && stored_as[op.inputs[0]] != kNoTensor)
      read_stored(op.inputs[0]);
    if ((op.Is(OpKind::kQuantize) && absorb_quantize(op)) ||
        (op.Is(OpKind::kPackSigns) && absorb_binarizer(op))) {
      op.outputs.clear();
    } else {
      writer_of[op.outputs[0]] = &op;
    }
  }
  const auto is_spent = [&](const Op& op) {
    return op.outputs.empty() || (op.Is(OpKind::kDequantize) && readers[op.outputs[0]] == 0);
  };
  graph.ops.erase(std::remove_if(graph.ops.begin(), graph.ops.end(), is_spent), graph.ops.end());
}

}  // namespace lce
