#include "runtime/fusion.h"

#include <optional>
#include <utility>

#include "ops/banded_pair.h"
#include "ops/batch_normalization.h"
#include "ops/binary_convolution.h"

namespace lce {
namespace {

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : tensors_(graph.tensors), readers_(graph.ReaderCounts()), writer_of_(tensors_.size()) {}

  void Add(Op op) {
    if (op.Is(OpKind::kPackSigns) && AbsorbQuantize(op)) return;
    if (op.Is(OpKind::kAdd) && !AbsorbConvolution(op)) AbsorbScaling(op);
    const Type type = tensors_[op.outputs[0]].type;
    if (type == Type::kFloat32 || type == Type::kInt8) writer_of_[op.outputs[0]] = ops_.size();
    ops_.emplace_back(std::move(op));
  }

  std::vector<Op> Finish() {
    std::vector<Op> ops;
    for (std::optional<Op>& op : ops_) {
      if (op) ops.push_back(std::move(*op));
    }
    return ops;
  }

 private:
  // The op that writes a tensor of real values, if it is of one of these kinds.
  template <typename... Kinds>
  std::optional<Op>* Writer(int tensor, Kinds... kinds) {
    if (!writer_of_[tensor]) return nullptr;
    std::optional<Op>& op = ops_[*writer_of_[tensor]];
    return op && op->Is(kinds...) ? &op : nullptr;
  }

  bool WritesSigns(const Op& op) const { return tensors_[op.outputs.back()].type == Type::kInt32; }
  static bool HasResidual(const Op& op) {
    return !op.Is(OpKind::kBatchNorm) && op.HasInput(binary_convolution::kResidual);
  }

  bool AbsorbQuantize(const Op& quantize) {
    const int input = quantize.inputs[0];
    std::optional<Op>* writer =
        Writer(input, OpKind::kBinaryConv, OpKind::kLowBitConv, OpKind::kBatchNorm);
    if (writer == nullptr || WritesSigns(**writer)) return false;
    Op& op = **writer;
    // This is also how zero-padded convolutions pass bits on, which the file cannot say.
    if (readers_[input] == 1 && !HasResidual(op)) op.outputs.clear();
    op.label += "+" + quantize.label;
    op.outputs.push_back(quantize.outputs[0]);
    return true;
  }

  // The fused op takes the ADD's place, where the other operand is sure to be ready.
  bool AbsorbConvolution(Op& add) {
    if (tensors_[add.inputs[0]].shape != tensors_[add.inputs[1]].shape) return false;
    for (const int side : {0, 1}) {
      std::optional<Op>* bconv = Writer(add.inputs[side], OpKind::kBinaryConv, OpKind::kLowBitConv);
      if (bconv == nullptr || readers_[add.inputs[side]] != 1 || HasResidual(**bconv)) continue;
      Op fused = *std::exchange(*bconv, std::nullopt);
      fused.inputs.push_back(add.inputs[1 - side]);
      fused.label += "+" + add.label;
      fused.as<binary_convolution::Options>().residual_activation = add.activation;
      fused.outputs = add.outputs;
      add = std::move(fused);
      return true;
    }
    return false;
  }

  // For an op between a tensor and a constant for each of its channels: the two, in that order.
  std::optional<std::pair<int, int>> PerChannelOperands(const Op& op) const {
    const Shape& shape = tensors_[op.outputs[0]].shape;
    for (const int side : {0, 1}) {
      const Tensor& values = tensors_[op.inputs[1 - side]];
      if (tensors_[op.inputs[side]].shape == shape && values.constant != nullptr &&
          !values.shape.empty() && values.shape.back() == shape.back() &&
          values.elements() == static_cast<size_t>(shape.back())) {
        return std::pair(op.inputs[side], op.inputs[1 - side]);
      }
    }
    return std::nullopt;
  }

  // A batch normalization that follows no convolution is a MUL and an ADD in the file.
  void AbsorbScaling(Op& add) {
    if (tensors_[add.outputs[0]].type != Type::kFloat32) return;
    const auto shifting = PerChannelOperands(add);
    if (!shifting || readers_[shifting->first] != 1) return;
    std::optional<Op>* mul = Writer(shifting->first, OpKind::kMul);
    if (mul == nullptr || !(*mul)->activation.IsIdentity()) return;
    const auto scaling = PerChannelOperands(**mul);
    if (!scaling) return;
    mul->reset();
    SetDefinition(add, batch_normalization::kDefinition);
    add.inputs = {scaling->second, shifting->second, scaling->first};
  }

  const std::vector<Tensor>& tensors_;
  std::vector<int> readers_;
  std::vector<std::optional<size_t>> writer_of_;
  std::vector<std::optional<Op>> ops_;
};

}  // namespace

void FuseOps(Graph& graph) {
  Fuser fuser(graph);
  for (Op& op : graph.ops) fuser.Add(std::move(op));
  graph.ops = fuser.Finish();
}

void FuseBands(Graph& graph, size_t threads) {
  const std::vector<int> readers = graph.ReaderCounts();
  std::vector<Op> ops;
  for (Op& op : graph.ops) {
    std::optional<Op> pair;
    if (!ops.empty() && op.HasInput(0) && op.inputs[0] == ops.back().outputs[0] &&
        readers[op.inputs[0]] == 1) {
      pair = banded_pair::Join(graph, ops.back(), op, threads);
    }
    if (pair) ops.pop_back();
    ops.push_back(pair ? *std::move(pair) : std::move(op));
  }
  graph.ops = std::move(ops);
}

}  // namespace lce
