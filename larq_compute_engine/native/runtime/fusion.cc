#include "runtime/fusion.h"

#include <optional>
#include <utility>

namespace lce {
namespace {

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : tensors_(graph.tensors), readers_(tensors_.size()), writer_of_(tensors_.size()) {
    for (const int output : graph.outputs) ++readers_[output];
    for (const Op& op : graph.ops) {
      for (const int input : op.inputs) {
        if (input != kNoTensor) ++readers_[input];
      }
    }
  }

  void Add(Op op) {
    if (op.kind == OpKind::kLceQuantize && AbsorbQuantize(op)) return;
    if (op.kind == OpKind::kAdd && !AbsorbConvolution(op)) AbsorbScaling(op);
    if (tensors_[op.outputs[0]].type == Type::kFloat32) writer_of_[op.outputs[0]] = ops_.size();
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
  // The op of this kind that writes a float tensor, unless it already writes signs too.
  std::optional<Op>* Writer(int tensor, OpKind kind) {
    if (!writer_of_[tensor]) return nullptr;
    std::optional<Op>& op = ops_[*writer_of_[tensor]];
    return op && op->kind == kind && op->outputs.size() == 1 ? &op : nullptr;
  }

  bool AbsorbQuantize(const Op& quantize) {
    const int input = quantize.inputs[0];
    std::optional<Op>* writer = Writer(input, OpKind::kLceBconv2d);
    if (writer == nullptr) {
      writer = Writer(input, OpKind::kMul);
      if (writer == nullptr || !(*writer)->normalizes) return false;
    }
    Op& op = **writer;
    // This is also how zero-padded convolutions pass bits on, which the file cannot say.
    op.signs_only = readers_[input] == 1 && !op.HasInput(kResidual);
    if (op.signs_only) op.outputs.clear();
    op.outputs.push_back(quantize.outputs[0]);
    return true;
  }

  // The fused op takes the ADD's place, where the other operand is sure to be ready.
  bool AbsorbConvolution(Op& add) {
    if (tensors_[add.inputs[0]].shape != tensors_[add.inputs[1]].shape) return false;
    for (const int side : {0, 1}) {
      std::optional<Op>* bconv = Writer(add.inputs[side], OpKind::kLceBconv2d);
      if (bconv == nullptr || readers_[add.inputs[side]] != 1 || (*bconv)->HasInput(kResidual)) {
        continue;
      }
      Op fused = *std::exchange(*bconv, std::nullopt);
      fused.inputs.push_back(add.inputs[1 - side]);
      fused.residual_activation = add.activation;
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
    const auto shifting = PerChannelOperands(add);
    if (!shifting || readers_[shifting->first] != 1) return;
    std::optional<Op>* mul = Writer(shifting->first, OpKind::kMul);
    if (mul == nullptr || (*mul)->normalizes || !(*mul)->activation.IsIdentity()) return;
    const auto scaling = PerChannelOperands(**mul);
    if (!scaling) return;
    mul->reset();
    add.kind = OpKind::kMul;
    add.normalizes = true;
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

}  // namespace lce
