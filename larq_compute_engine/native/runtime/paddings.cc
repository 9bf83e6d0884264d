#include "runtime/paddings.h"

#include <algorithm>

#include "ops/convolution.h"
#include "ops/padding.h"

namespace lce {
namespace {

bool AbsorbPadding(const Graph& graph, const Op& pad, Op& layer) {
  Sliding& sliding = layer.as<convolution::Options>().sliding;
  const Shape& inner = graph.tensors[pad.inputs[0]].shape;
  const Shape& outer = graph.tensors[pad.outputs[0]].shape;
  const Shape& before = pad.as<padding::Options>().before;
  // As with SAME padding, the kernels count on every window to overlap the image.
  const auto overlaps = [&](const WindowAxis& window, size_t axis) {
    const int32_t after = outer[axis] - inner[axis] - before[axis];
    return std::max(before[axis], after) <= (window.taps - 1) * window.dilation;
  };
  // A stem is quicker without borders, and its input is small.
  const bool is_stem = layer.Is(OpKind::kConv) && inner[3] <= kMaxStemDepth;
  if (sliding.same_padding || is_stem || inner[0] != outer[0] || inner[3] != outer[3] ||
      !overlaps(sliding.rows, 1) || !overlaps(sliding.columns, 2)) {
    return false;
  }
  sliding.rows.pad_before = before[1];
  sliding.columns.pad_before = before[2];
  layer.inputs[0] = pad.inputs[0];
  layer.label = pad.label + "+" + layer.label;
  return true;
}

// Within half a window of the edge, a mirror adds only values that the window has already.
bool AbsorbMirror(const Graph& graph, const Op& pad, Op& pool) {
  Sliding& sliding = pool.as<Sliding>();
  const Shape& inner = graph.tensors[pad.inputs[0]].shape;
  const Shape& outer = graph.tensors[pad.outputs[0]].shape;
  const padding::Options& mirror = pad.as<padding::Options>();
  const auto adds_nothing = [&](const WindowAxis& window, size_t axis) {
    const int32_t after = outer[axis] - inner[axis] - mirror.before[axis];
    return std::max(mirror.before[axis], after) <= (window.taps - mirror.skipped) / 2;
  };
  if (sliding.same_padding || inner[0] != outer[0] || inner[3] != outer[3] ||
      !adds_nothing(sliding.rows, 1) || !adds_nothing(sliding.columns, 2)) {
    return false;
  }
  sliding.rows.pad_before = mirror.before[1];
  sliding.columns.pad_before = mirror.before[2];
  pool.inputs[0] = pad.inputs[0];
  return true;
}

}  // namespace

void FoldPaddings(Graph& graph) {
  std::vector<int> readers = graph.ReaderCounts();
  std::vector<const Op*> pad_of(graph.tensors.size());
  for (Op& op : graph.ops) {
    if ((op.Is(OpKind::kPad) && !op.HasInput(2)) || op.Is(OpKind::kMirrorPad)) {
      pad_of[op.outputs[0]] = &op;
    }
    const bool is_pool = op.Is(OpKind::kMaxPool);
    if (!is_pool && !op.Is(OpKind::kConv, OpKind::kDepthwiseConv)) continue;
    const int padded = op.inputs[0];
    const Op* pad = readers[padded] == 1 ? pad_of[padded] : nullptr;
    if (pad == nullptr || pad->kind != (is_pool ? OpKind::kMirrorPad : OpKind::kPad)) continue;
    if ((is_pool ? AbsorbMirror : AbsorbPadding)(graph, *pad, op)) readers[padded] = 0;
  }
  const auto is_unread = [&](const Op& op) {
    return op.Is(OpKind::kPad, OpKind::kMirrorPad) && readers[op.outputs[0]] == 0;
  };
  graph.ops.erase(std::remove_if(graph.ops.begin(), graph.ops.end(), is_unread), graph.ops.end());
}

}  // namespace lce
