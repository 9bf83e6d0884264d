#include "runtime/fusion.h"

#include <optional>
#include <utility>

namespace lce {
namespace {

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : tensors_(graph.tensors), readers_(tensors_.size()), float_bconv_of_(tensors_.size()) {
    for (const int output : graph.outputs) ++readers_[output];
    for (const Op& op : graph.ops) {
      for (const int input : op.inputs) {
        if (input != kNoTensor) ++readers_[input];
      }
    }
  }

  void Add(Op op) {
    if (op.kind == OpKind::kLceQuantize && AbsorbQuantize(op)) return;
    if (op.kind == OpKind::kAdd) AbsorbConvolution(op);
    if (op.kind == OpKind::kLceBconv2d && tensors_[op.outputs[0]].type == Type::kFloat32) {
      float_bconv_of_[op.outputs[0]] = ops_.size();
    }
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
  // The convolution that writes a tensor, unless it already writes signs too.
  std::optional<Op>* Producer(int tensor) {
    if (!float_bconv_of_[tensor]) return nullptr;
    std::optional<Op>& op = ops_[*float_bconv_of_[tensor]];
    return op && op->outputs.size() == 1 ? &op : nullptr;
  }

  bool AbsorbQuantize(const Op& quantize) {
    std::optional<Op>* bconv = Producer(quantize.inputs[0]);
    if (bconv == nullptr) return false;
    Op& op = **bconv;
    // This is how zero-padded convolutions pass bits on, which the file cannot say.
    op.signs_only = readers_[quantize.inputs[0]] == 1 && !op.HasInput(kResidual);
    if (op.signs_only) op.outputs.clear();
    op.outputs.push_back(quantize.outputs[0]);
    return true;
  }

  // The fused op takes the ADD's place, where the other operand is sure to be ready.
  void AbsorbConvolution(Op& add) {
    if (tensors_[add.inputs[0]].shape != tensors_[add.inputs[1]].shape) return;
    for (const int side : {0, 1}) {
      std::optional<Op>* bconv = Producer(add.inputs[side]);
      if (bconv == nullptr || readers_[add.inputs[side]] != 1 || (*bconv)->HasInput(kResidual)) {
        continue;
      }
      Op fused = *std::exchange(*bconv, std::nullopt);
      fused.inputs.push_back(add.inputs[1 - side]);
      fused.residual_activation = add.activation;
      fused.outputs = add.outputs;
      add = std::move(fused);
      return;
    }
  }

  const std::vector<Tensor>& tensors_;
  std::vector<int> readers_;
  std::vector<std::optional<size_t>> float_bconv_of_;
  std::vector<std::optional<Op>> ops_;
};

}  // namespace

void FuseResidualBlocks(Graph& graph) {
  Fuser fuser(graph);
  for (Op& op : graph.ops) fuser.Add(std::move(op));
  graph.ops = fuser.Finish();
}

}  // namespace lce
