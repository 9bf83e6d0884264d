#include "runtime/concatenations.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "base/integers.h"
#include "ops/batch_normalization.h"
#include "ops/convolution.h"
#include "ops/joining.h"
#include "ops/padding.h"

namespace lce {
namespace {

// Far above any dense block. Without a bound, each concatenation could double the list.
constexpr size_t kMaxParts = 64;

bool JoinsChannels(const Graph& graph, const Op& op) {
  if (!op.Is(OpKind::kConcatenation)) return false;
  const joining::Options& options = op.as<joining::Options>();
  return !options.rescales &&
         static_cast<size_t>(options.axis) + 1 == graph.tensors[op.outputs[0]].shape.size();
}

// The position from which an op's inputs may be replaced by their parts.
size_t FirstPart(const Graph& graph, const Op& op) {
  if (op.Is(OpKind::kBatchNorm)) return batch_normalization::kFirstPart;
  return JoinsChannels(graph, op) ? 0 : op.inputs.size();
}

std::vector<bool> NeededWhole(const Graph& graph) {
  std::vector<bool> whole(graph.tensors.size());
  for (const int output : graph.outputs) whole[output] = true;
  for (const Op& op : graph.ops) {
    const size_t end = op.inputs.size() > kMaxParts ? op.inputs.size() : FirstPart(graph, op);
    for (size_t i = 0; i < end; ++i) {
      if (op.HasInput(i)) whole[op.inputs[i]] = true;
    }
  }
  return whole;
}

// All that a convolution's groups must share.
auto SettingsOf(const Graph& graph, const Op& layer) {
  const auto& options = layer.as<convolution::Options>();
  const auto& [rows, columns, same_padding] = options.sliding;
  return std::tuple(graph.tensors[layer.inputs[1]].shape, options.groups, layer.HasInput(2),
                    rows.stride, rows.dilation, columns.stride, columns.dilation, same_padding,
                    layer.activation.low, layer.activation.high);
}

class Simplifier {
 public:
  explicit Simplifier(Graph& graph)
      : graph_(graph), readers_(graph.ReaderCounts()), writer_of_(graph.tensors.size()) {}

  void Run() {
    for (Op& op : graph_.ops) {
      if (!MergeGroups(op) && !AddToPart(op)) Append(std::move(op));
    }
    graph_.ops.clear();
    for (std::optional<Op>& op : ops_) {
      if (op) graph_.ops.push_back(std::move(*op));
    }
  }

 private:
  const Shape& ShapeOf(int tensor) const { return graph_.tensors[tensor].shape; }
  bool IsFloat(int tensor) const { return graph_.tensors[tensor].type == Type::kFloat32; }

  const Op* Writer(int tensor, OpKind kind) const {
    if (!writer_of_[tensor]) return nullptr;
    const std::optional<Op>& op = ops_[*writer_of_[tensor]];
    return op && op->Is(kind) ? &*op : nullptr;
  }
  void RemoveWriter(int tensor) { ops_[*writer_of_[tensor]].reset(); }

  void Append(Op op) {
    for (const int output : op.outputs) writer_of_[output] = ops_.size();
    ops_.emplace_back(std::move(op));
  }

  // Appends an op with a new output, which is named after the op's old one.
  int AppendWithOutput(Op op, Shape shape) {
    Tensor tensor;
    tensor.name = graph_.tensors[op.outputs[0]].name;
    tensor.shape = std::move(shape);
    const auto index = static_cast<int>(graph_.tensors.size());
    graph_.tensors.push_back(std::move(tensor));
    readers_.push_back(1);
    writer_of_.emplace_back();
    op.outputs = {index};
    Append(std::move(op));
    return index;
  }

  bool MergeGroups(const Op& join) {
    const size_t groups = join.inputs.size();
    if (!JoinsChannels(graph_, join) || groups > kMaxParts) return false;
    const Op* first = Writer(join.inputs[0], OpKind::kConv);
    const Op* split = first != nullptr ? Writer(first->inputs[0], OpKind::kSplit) : nullptr;
    if (split == nullptr || split->as<joining::Options>().axis != 3 ||
        split->outputs.size() != groups || IsStridedStem(*first) ||
        graph_.tensors[first->inputs[1]].elements() > kMaxElements / groups) {
      return false;
    }
    std::vector<int> weights[2];  // The filters, and the biases.
    for (size_t i = 0; i < groups; ++i) {
      const Op* layer = Writer(join.inputs[i], OpKind::kConv);
      if (layer == nullptr || layer->inputs[0] != split->outputs[i] || !IsFloat(layer->inputs[1]) ||
          readers_[join.inputs[i]] != 1 || readers_[split->outputs[i]] != 1 ||
          SettingsOf(graph_, *layer) != SettingsOf(graph_, *first)) {
        return false;
      }
      weights[0].push_back(layer->inputs[1]);
      if (layer->HasInput(2)) weights[1].push_back(layer->inputs[2]);
    }

    Op grouped = *first;
    grouped.inputs = {split->inputs[1]};
    grouped.outputs = join.outputs;
    grouped.as<convolution::Options>().groups *= static_cast<int32_t>(groups);
    RemoveWriter(split->outputs[0]);
    for (const int part : join.inputs) RemoveWriter(part);
    for (const std::vector<int>& parts : weights) {
      if (parts.empty()) continue;
      Op stack = join;
      stack.options = joining::Options{0};
      stack.inputs = parts;
      Shape shape = ShapeOf(parts[0]);
      shape[0] *= static_cast<int32_t>(groups);
      grouped.inputs.push_back(AppendWithOutput(std::move(stack), std::move(shape)));
    }
    Append(std::move(grouped));
    return true;
  }

  // Alone, such a layer may take Winograd's method, which rounds differently.
  bool IsStridedStem(const Op& layer) const {
    return ShapeOf(layer.inputs[0])[3] <= kMaxStemDepth &&
           layer.as<convolution::Options>().sliding.rows.stride > 1;
  }

  // The position of the part of a concatenation whose channels are those that a PAD copies.
  std::optional<size_t> CoveredPart(const Op& join, const Op& pad) const {
    int32_t before = pad.as<padding::Options>().before.back();
    for (size_t i = 0; i < join.inputs.size(); before -= ShapeOf(join.inputs[i++]).back()) {
      if (before == 0 && ShapeOf(join.inputs[i]) == ShapeOf(pad.inputs[0])) return i;
    }
    return std::nullopt;
  }

  bool AddToPart(const Op& add) {
    if (!add.Is(OpKind::kAdd) || !IsFloat(add.outputs[0]) || !add.activation.IsIdentity() ||
        ShapeOf(add.inputs[0]) != ShapeOf(add.inputs[1])) {
      return false;
    }
    for (const int side : {0, 1}) {
      const int padded = add.inputs[side];
      const int whole = add.inputs[1 - side];
      const Op* pad = Writer(padded, OpKind::kPad);
      const Op* join = Writer(whole, OpKind::kConcatenation);
      if (pad == nullptr || pad->HasInput(2) || readers_[padded] != 1 || join == nullptr ||
          !JoinsChannels(graph_, *join) || join->inputs.size() > kMaxParts) {
        continue;
      }
      const std::optional<size_t> position = CoveredPart(*join, *pad);
      if (!position) continue;

      Op sum = add;
      Op rejoin = *join;
      sum.inputs[side] = pad->inputs[0];
      sum.inputs[1 - side] = join->inputs[*position];
      RemoveWriter(padded);
      if (--readers_[whole] == 0) {
        RemoveWriter(whole);
      } else {
        for (const int part : rejoin.inputs) ++readers_[part];
      }
      rejoin.inputs[*position] = AppendWithOutput(sum, ShapeOf(sum.inputs[0]));
      rejoin.outputs = add.outputs;
      Append(std::move(rejoin));
      return true;
    }
    return false;
  }

  Graph& graph_;
  std::vector<int> readers_;
  std::vector<std::optional<size_t>> writer_of_;
  std::vector<std::optional<Op>> ops_;
};

}  // namespace

void SimplifyConcatenations(Graph& graph) { Simplifier(graph).Run(); }

void DissolveConcatenations(Graph& graph) {
  const std::vector<bool> needed_whole = NeededWhole(graph);
  // So that the signs of each part start a word.
  const auto fills_words = [&](int part) {
    return graph.tensors[part].shape.back() % kBitsPerWord == 0;
  };
  std::vector<std::vector<int>> parts_of(graph.tensors.size());
  std::vector<Op> kept;
  for (Op& op : graph.ops) {
    const size_t first_part = FirstPart(graph, op);
    std::vector<int> inputs(op.inputs.begin(), op.inputs.begin() + first_part);
    for (size_t i = first_part; i < op.inputs.size(); ++i) {
      const std::vector<int>& parts = parts_of[op.inputs[i]];
      if (parts.empty()) inputs.push_back(op.inputs[i]);
      inputs.insert(inputs.end(), parts.begin(), parts.end());
    }
    op.inputs = std::move(inputs);
    if (JoinsChannels(graph, op) && !needed_whole[op.outputs[0]] && op.inputs.size() <= kMaxParts &&
        std::all_of(op.inputs.begin(), op.inputs.end(), fills_words)) {
      parts_of[op.outputs[0]] = op.inputs;
    } else {
      kept.push_back(std::move(op));
    }
  }
  graph.ops = std::move(kept);
}

}  // namespace lce
