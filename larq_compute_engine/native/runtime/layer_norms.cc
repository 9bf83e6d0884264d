#include "runtime/layer_norms.h"

#include <optional>
#include <utility>

#include "ops/layer_normalization.h"
#include "ops/reduction.h"
#include "ops/transposing.h"

namespace lce {
namespace layer_normalization {
namespace {

// Leading axes of 1 make no difference to broadcasting.
Shape Trimmed(const Shape& shape) {
  return {std::find_if(shape.begin(), shape.end(), [](int32_t n) { return n != 1; }), shape.end()};
}

bool EndsWith(const Shape& shape, const Shape& end) {
  return end.size() <= shape.size() && std::equal(end.rbegin(), end.rend(), shape.rbegin());
}

// The tensors of one normalization.
struct Match {
  int x = kNoTensor;
  int mean = kNoTensor;
  int epsilon = kNoTensor;
  int gamma = kNoTensor;
  int beta = kNoTensor;
};

// The fused op takes the place of the last op of a match. The others stay only if something else
// reads them. Values are never looked at, since those of folded constants do not exist yet.
class Pass {
 public:
  explicit Pass(Graph& graph)
      : graph_(graph), writers_(graph.tensors.size()), readers_(graph.ReaderCounts()) {
    for (const Op& op : graph.ops) writers_[op.outputs[0]] = &op;
  }

  void Run() {
    std::vector<bool> orphaned(graph_.tensors.size());
    const auto release = [&](const Op& op) {
      CountReads(op, -1);
      for (const int input : op.inputs) {
        if (input != kNoTensor && readers_[input] == 0) orphaned[input] = true;
      }
    };
    for (Op& op : graph_.ops) {
      if (graph_.tensors[op.outputs[0]].type != Type::kFloat32) continue;
      std::optional<Op> fused = Extend(op);
      if (!fused) fused = Fuse(op);
      if (!fused) continue;
      fused->outputs = op.outputs;
      CountReads(*fused, 1);
      release(std::exchange(op, *std::move(fused)));
    }
    std::vector<Op> kept;
    for (auto op = graph_.ops.rbegin(); op != graph_.ops.rend(); ++op) {
      const int output = op->outputs[0];
      if (op->outputs.size() == 1 && orphaned[output] && readers_[output] == 0) {
        release(*op);
      } else {
        kept.push_back(std::move(*op));
      }
    }
    graph_.ops.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  }

 private:
  void CountReads(const Op& op, int change) {
    for (const int input : op.inputs) {
      if (input != kNoTensor) readers_[input] += change;
    }
  }

  Shape ShapeOf(int tensor) const { return Trimmed(graph_.tensors[tensor].shape); }
  bool IsConstant(int tensor) const { return graph_.tensors[tensor].constant != nullptr; }

  // The op that writes the tensor, if it is of this kind, and has no activation.
  const Op* Writer(int tensor, OpKind kind) const {
    const Op* op = writers_[tensor];
    return op != nullptr && op->Is(kind) && op->activation.IsIdentity() ? op : nullptr;
  }

  // Whether test(a, b) holds for the operands of the op, in either order.
  template <typename Test>
  static bool EitherWay(const Op* op, Test test) {
    return op != nullptr &&
           (test(op->inputs[0], op->inputs[1]) || test(op->inputs[1], op->inputs[0]));
  }

  // The MEAN that writes the tensor, if it broadcasts back along the axes that were reduced.
  const Op* Mean(int tensor) const {
    const Op* op = Writer(tensor, OpKind::kMean);
    if (op == nullptr) return nullptr;
    Shape kept = graph_.tensors[op->inputs[0]].shape;
    for (size_t axis = 0; axis < kept.size(); ++axis) {
      if (op->as<reduction::Options>().reduced[axis]) kept[axis] = 1;
    }
    return Trimmed(kept) == ShapeOf(tensor) ? op : nullptr;
  }

  bool IsCentered(int tensor, const Match& match) const {
    const Op* sub = Writer(tensor, OpKind::kSub);
    return sub != nullptr && sub->inputs[0] == match.x && sub->inputs[1] == match.mean;
  }

  bool IsVariance(int tensor, const Match& match) const {
    const Op* mean = Mean(tensor);
    if (mean == nullptr || ShapeOf(tensor) != ShapeOf(match.mean)) return false;
    const int squares = mean->inputs[0];
    if (const Op* square = Writer(squares, OpKind::kSquare))
      return IsCentered(square->inputs[0], match);
    if (const Op* mul = Writer(squares, OpKind::kMul)) {
      return IsCentered(mul->inputs[0], match) && IsCentered(mul->inputs[1], match);
    }
    return EitherWay(Writer(squares, OpKind::kSquaredDifference),
                     [&](int a, int b) { return a == match.x && b == match.mean; });
  }

  // Keras 3 takes the square of the centered values' mean from the variance. That is 0, but for
  // the rounding of the first mean. It then keeps the result from being negative.
  bool IsCorrectedVariance(int tensor, const Match& match) const {
    const Op* sub = writers_[tensor];
    if (sub == nullptr || !sub->Is(OpKind::kSub) || sub->activation.high != Bounds().high)
      return false;
    const Op* square = Writer(sub->inputs[1], OpKind::kSquare);
    const Op* error = square != nullptr ? Mean(square->inputs[0]) : nullptr;
    return error != nullptr && IsCentered(error->inputs[0], match) &&
           ShapeOf(error->outputs[0]) == ShapeOf(match.mean) && IsVariance(sub->inputs[0], match);
  }

  // `root` is SQRT or RSQRT. Sets the epsilon.
  bool IsDeviation(int tensor, OpKind root, Match& match) const {
    const Op* op = Writer(tensor, root);
    const Op* mean = Mean(match.mean);
    if (op == nullptr || mean == nullptr || mean->inputs[0] != match.x) return false;
    return EitherWay(Writer(op->inputs[0], OpKind::kAdd), [&](int variance, int epsilon) {
      match.epsilon = epsilon;
      return IsConstant(epsilon) && ShapeOf(epsilon).empty() &&
             (IsVariance(variance, match) || IsCorrectedVariance(variance, match));
    });
  }

  // Whether it is r, or r * gamma. Sets the gamma.
  bool IsFactor(int tensor, Match& match) const {
    match.gamma = kNoTensor;
    return IsDeviation(tensor, OpKind::kRsqrt, match) ||
           EitherWay(Writer(tensor, OpKind::kMul), [&](int r, int gamma) {
             match.gamma = gamma;
             return IsConstant(gamma) && IsDeviation(r, OpKind::kRsqrt, match);
           });
  }

  // Whether it is the mean times the factor, or minus that. Sets the mean.
  bool IsScaledMean(int tensor, bool negated, int factor, Match& match) const {
    if (const Op* neg = Writer(tensor, OpKind::kNeg); neg != nullptr && negated) {
      return IsScaledMean(neg->inputs[0], false, factor, match);
    }
    return EitherWay(Writer(tensor, OpKind::kMul), [&](int mean, int other) {
      const Op* neg = Writer(mean, OpKind::kNeg);
      match.mean = neg != nullptr ? neg->inputs[0] : mean;
      return other == factor && negated == (neg != nullptr) && IsFactor(factor, match);
    });
  }

  // Whether it is what is added to x * factor. Sets the beta.
  bool IsShift(int tensor, int factor, Match& match) const {
    const auto with_beta = [&](int beta, int product, bool negated) {
      match.beta = beta;
      return (beta == kNoTensor || IsConstant(beta)) &&
             IsScaledMean(product, negated, factor, match);
    };
    if (const Op* sub = Writer(tensor, OpKind::kSub))
      return with_beta(sub->inputs[0], sub->inputs[1], false);
    return with_beta(kNoTensor, tensor, true) ||
           EitherWay(Writer(tensor, OpKind::kAdd),
                     [&](int a, int b) { return with_beta(a, b, true); });
  }

  // `last` is the op that gives the normalized values.
  std::optional<Match> Find(const Op& last) const {
    Match match;
    const auto shifts = [&](int scaled, int shift) {
      return EitherWay(Writer(scaled, OpKind::kMul), [&](int x, int factor) {
        match.x = x;
        return last.Is(OpKind::kAdd) ? IsShift(shift, factor, match)
                                     : IsScaledMean(shift, false, factor, match);
      });
    };
    const auto scales = [&](int centered, int factor) {
      const Op* sub = Writer(centered, OpKind::kSub);
      if (sub == nullptr) return false;
      match = {sub->inputs[0], sub->inputs[1]};
      return last.Is(OpKind::kMul) ? IsFactor(factor, match)
                                   : IsDeviation(factor, OpKind::kSqrt, match);
    };
    const bool found = last.Is(OpKind::kAdd)   ? EitherWay(&last, shifts)
                       : last.Is(OpKind::kSub) ? shifts(last.inputs[0], last.inputs[1])
                       : last.Is(OpKind::kMul)
                           ? EitherWay(&last, scales)
                           : last.Is(OpKind::kDiv) && scales(last.inputs[0], last.inputs[1]);
    return found ? std::optional(match) : std::nullopt;
  }

  // Whether the op is a TRANSPOSE that amounts to turning a matrix of so many rows.
  bool TurnsMatrix(const Op* op, size_t rows) const {
    if (op == nullptr || !op->Is(OpKind::kTranspose)) return false;
    const Shape& shape = graph_.tensors[op->inputs[0]].shape;
    std::vector<int32_t> order;
    for (const int32_t axis : op->as<transposing::Options>().order) {
      if (shape[axis] > 1) order.push_back(axis);
    }
    if (order.empty() || ElementCount(shape, 0, order[0]) != rows) return false;
    std::rotate(order.begin(), std::min_element(order.begin(), order.end()), order.end());
    return std::is_sorted(order.begin(), order.end());
  }

  std::optional<Op> Fuse(const Op& op) const {
    const bool on_columns = op.Is(OpKind::kTranspose);
    const Op* last = on_columns ? writers_[op.inputs[0]] : &op;
    const std::optional<Match> match = last != nullptr ? Find(*last) : std::nullopt;
    if (!match) return std::nullopt;

    // x is a row's shape and the means', in one order or the other.
    const Shape x = ShapeOf(match->x);
    const Shape means = ShapeOf(match->mean);
    Shape row = x;
    for (size_t back = 1; back <= means.size(); ++back)
      row[row.size() - back] /= means[means.size() - back];
    row = Trimmed(row);
    const size_t rows = ElementCount(means);
    const size_t depth = ElementCount(row);
    int values = match->x;
    if (on_columns) {
      const Op* first = writers_[values];
      if (!EndsWith(x, means) || !TurnsMatrix(first, rows) || !TurnsMatrix(&op, depth)) {
        return std::nullopt;
      }
      values = first->inputs[0];
    } else if (!EndsWith(x, row)) {
      return std::nullopt;
    }
    if (const Op* reshape = Writer(values, OpKind::kReshape)) values = reshape->inputs[0];

    Op fused;
    SetDefinition(fused, kDefinition);
    fused.options = Options{depth};
    fused.activation = last->activation;
    fused.inputs.assign(kInputCount, kNoTensor);
    fused.inputs[kValues] = values;
    fused.inputs[kEpsilon] = match->epsilon;
    const auto place = [&](int constant, Input along_row, Input by_row) {
      if (constant == kNoTensor) return true;
      const Shape shape = ShapeOf(constant);
      fused.inputs[shape == means ? by_row : along_row] = constant;
      return shape == means || shape == row;
    };
    // The kernel shifts a row before it scales each position.
    if (!place(match->gamma, kScales, kRowScales) || !place(match->beta, kShifts, kRowShifts) ||
        (fused.HasInput(kScales) && fused.HasInput(kRowShifts))) {
      return std::nullopt;
    }
    return fused;
  }

  // Joins a reshape, a scale or a shift to the fused op that only it reads.
  std::optional<Op> Extend(const Op& op) const {
    std::optional<Op> fused;
    const auto follows = [&](int values) {
      const Op* writer = Writer(values, OpKind::kLayerNorm);
      if (writer != nullptr && readers_[values] == 1) fused = *writer;
      return writer != nullptr && readers_[values] == 1;
    };
    if (op.Is(OpKind::kReshape)) return follows(op.inputs[0]) ? fused : std::nullopt;
    if (!op.Is(OpKind::kMul) && !op.Is(OpKind::kAdd)) return std::nullopt;
    const Input position = op.Is(OpKind::kMul) ? kScales : kShifts;
    const bool joins = EitherWay(&op, [&](int values, int constant) {
      if (!IsConstant(constant) || !follows(values) || fused->HasInput(position) ||
          fused->HasInput(kShifts)) {
        return false;
      }
      fused->inputs[position] = constant;
      fused->activation = op.activation;
      const Shape row = ShapeOf(constant);
      return EndsWith(ShapeOf(values), row) && ElementCount(row) == fused->as<Options>().depth;
    });
    return joins ? fused : std::nullopt;
  }

  Graph& graph_;
  std::vector<const Op*> writers_;
  std::vector<int> readers_;
};

}  // namespace
}  // namespace layer_normalization

void FuseLayerNorms(Graph& graph) { layer_normalization::Pass(graph).Run(); }

}  // namespace lce
