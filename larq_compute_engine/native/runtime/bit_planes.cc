#include "runtime/bit_planes.h"

#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "ops/catalog.h"
#include "ops/low_bit.h"
#include "ops/matrix_product.h"
#include "ops/sign_product.h"

namespace lce {
namespace {

class BitPlaneFuser {
 public:
  explicit BitPlaneFuser(Graph& graph)
      : graph_(graph),
        writer_(graph.tensors.size()),
        reader_(graph.tensors.size()),
        reads_(graph.tensors.size()),
        dropped_(graph.ops.size()),
        ahead_(graph.ops.size()) {
    for (const int output : graph.outputs) ++reads_[output];
    for (Op& op : graph.ops) {
      for (const int output : op.outputs) writer_[output] = &op;
      for (const int input : op.inputs) {
        if (input == kNoTensor) continue;
        reader_[input] = &op;
        ++reads_[input];
      }
    }
  }

  void Run() {
    for (Op& op : graph_.ops) {
      if (dropped_[Position(op)]) continue;
      if (op.Is(OpKind::kBinaryConv)) FuseSum(op);
      if (op.Is(OpKind::kBatchMatmul)) FuseProduct(op);
    }
    std::vector<Op> ops;
    for (size_t i = 0; i < graph_.ops.size(); ++i) {
      if (ahead_[i]) ops.push_back(std::move(*ahead_[i]));
      if (!dropped_[i]) ops.push_back(std::move(graph_.ops[i]));
    }
    graph_.ops = std::move(ops);
  }

 private:
  using Options = binary_convolution::Options;
  // Up to here, float32 holds every sum of the terms exactly.
  static constexpr int64_t kMaxExact = 1 << 22;

  // The planes of an input, as the thresholds of one tensor.
  struct Staircase {
    int source;
    bool above;
    std::vector<float> thresholds;
  };

  size_t Position(const Op& op) const { return &op - graph_.ops.data(); }
  const Tensor& At(int tensor) const { return graph_.tensors[tensor]; }

  Op* Writer(int tensor, OpKind kind) const {
    Op* op = writer_[tensor];
    return op != nullptr && op->Is(kind) ? op : nullptr;
  }

  // The one op that reads an op's result, if it is of this kind.
  Op* OnlyReader(const Op& op, OpKind kind) const {
    Op* next = reads_[op.outputs[0]] == 1 ? reader_[op.outputs[0]] : nullptr;
    return next != nullptr && next->Is(kind) && next->inputs[0] == op.outputs[0] ? next : nullptr;
  }

  // Puts one op in another's place, and drops the ops that only the old one needed.
  void Replace(Op& old, Op op) {
    for (const int input : op.inputs) {
      if (input != kNoTensor) ++reads_[input];
    }
    std::vector<int> released = std::exchange(old, std::move(op)).inputs;
    while (!released.empty()) {
      const int tensor = released.back();
      released.pop_back();
      if (tensor == kNoTensor || --reads_[tensor] > 0 || writer_[tensor] == nullptr) continue;
      dropped_[Position(*writer_[tensor])] = true;
      const std::vector<int>& inputs = writer_[tensor]->inputs;
      released.insert(released.end(), inputs.begin(), inputs.end());
    }
  }

  template <typename Test>
  bool AllAre(int tensor, Test test) const {
    const float* values = At(tensor).values<float>();
    return std::all_of(values, values + At(tensor).elements(), test);
  }

  // The weight of a convolution that can be a term of a sum with `first`, or else 0.
  int32_t WeightOf(const Op& term, const Op& first) const {
    const auto geometry = [&](const Op& op) {
      const Options& options = op.as<Options>();
      const WindowAxis& y = options.sliding.rows;
      const WindowAxis& x = options.sliding.columns;
      return std::tuple(y.stride, x.stride, y.dilation, x.dilation, options.sliding.same_padding,
                        options.pad_with_ones, options.channels_in,
                        At(op.inputs[low_bit::kFilter]).shape, At(op.inputs[0]).shape);
    };
    if (At(term.outputs[0]).type != Type::kFloat32 || !term.activation.IsIdentity() ||
        geometry(term) != geometry(first)) {
      return 0;
    }
    const float weight = At(term.inputs[low_bit::kMultiplier]).values<float>()[0];
    const float limit = &term == &first ? kMaxExact : 0;
    const bool fits =
        weight >= 1 && weight < kMaxLevels && weight == std::floor(weight) &&
        AllAre(
            term.inputs[low_bit::kMultiplier], [&](float m) { return m == weight; }) &&
        AllAre(
            term.inputs[low_bit::kBias],
            [&](float b) { return std::abs(b) <= limit && b == std::floor(b); });
    return fits ? static_cast<int32_t>(weight) : 0;
  }

  std::optional<Staircase> FindStaircase(const std::vector<int>& planes, int32_t channels) const {
    Staircase found = {};
    for (const int plane : planes) {
      const Op* quantize = Writer(plane, OpKind::kPackSigns);
      const Op* sub = quantize != nullptr ? Writer(quantize->inputs[0], OpKind::kSub) : nullptr;
      if (sub == nullptr || !sub->activation.IsIdentity()) return std::nullopt;
      const bool above = At(sub->inputs[0]).constant != nullptr;
      const Tensor& threshold = At(sub->inputs[above ? 0 : 1]);
      const int source = sub->inputs[above ? 1 : 0];
      if (found.thresholds.empty()) found = {source, above, {}};
      if (source != found.source || above != found.above || threshold.constant == nullptr ||
          threshold.type != Type::kFloat32 || threshold.elements() != 1 ||
          std::isnan(*threshold.values<float>()) || At(source).shape != At(sub->outputs[0]).shape ||
          At(source).shape.back() != channels) {
        return std::nullopt;
      }
      found.thresholds.push_back(*threshold.values<float>());
    }
    return found;
  }

  int NewTensor(std::string name, Type type, Shape shape) {
    Tensor& tensor = graph_.tensors.emplace_back();
    tensor.name = std::move(name);
    tensor.type = type;
    tensor.shape = std::move(shape);
    writer_.push_back(nullptr);
    reader_.push_back(nullptr);
    reads_.push_back(0);
    return static_cast<int>(graph_.tensors.size() - 1);
  }

  Op Quantizer(const Staircase& staircase, int first_plane) {
    const auto steps = static_cast<int32_t>(staircase.thresholds.size());
    const int thresholds = NewTensor("thresholds", Type::kFloat32, {steps});
    void* values = graph_.tensors[thresholds].AllocateConstant(steps * sizeof(float));
    std::copy_n(staircase.thresholds.begin(), steps, static_cast<float*>(values));
    Shape shape = At(first_plane).shape;
    shape.back() *= static_cast<int32_t>(Planes(steps + 1).count);
    Op op;
    SetDefinition(op, *FindOp("LceQuantizeLevels"));
    op.inputs = {staircase.source, thresholds};
    op.outputs = {NewTensor(At(first_plane).name, Type::kInt32, shape)};
    op.options = low_bit::LevelOptions{staircase.above};
    ++reads_[staircase.source];
    return op;
  }

  // Takes over the constant of a MUL or an ADD by channel that follows `last`, and returns that op.
  Op* Absorb(Op* last, OpKind kind, int& constant) const {
    Op* next = OnlyReader(*last, kind);
    if (next == nullptr || !next->activation.IsIdentity()) return last;
    const Tensor& values = At(next->inputs[1]);
    const Shape& shape = At(last->outputs[0]).shape;
    if (values.constant == nullptr || At(next->outputs[0]).shape != shape ||
        (!values.shape.empty() && values.elements() != static_cast<size_t>(values.shape.back()))) {
      return last;
    }
    constant = next->inputs[1];
    return next;
  }

  // The terms come in order: all filter planes for one input plane, and then for the next.
  void FuseSum(Op& first) {
    if (WeightOf(first, first) != 1) return;
    std::vector<const Op*> terms = {&first};
    Op* last = &first;
    while (last->activation.IsIdentity() && terms.size() < kMaxLevels * kMaxPlanes) {
      Op* add = OnlyReader(*last, OpKind::kAdd);
      const Op* term = add != nullptr ? Writer(add->inputs[1], OpKind::kBinaryConv) : nullptr;
      if (term == nullptr || reads_[add->inputs[1]] != 1 || WeightOf(*term, first) == 0) break;
      terms.push_back(term);
      last = add;
    }

    Options options = first.as<Options>();
    binary_convolution::LowBitOptions& low = options.low_bit;
    low.filter_levels = 1;
    for (size_t i = 0; i < terms.size() && terms[i]->inputs[0] == first.inputs[0]; ++i) {
      low.filters.push_back(terms[i]->inputs[low_bit::kFilter]);
      low.filter_levels += WeightOf(*terms[i], first);
    }
    const size_t count = low.filters.size();
    low.input_levels = static_cast<int32_t>(terms.size() / count + 1);
    if (terms.size() < 2 || terms.size() % count != 0 ||
        std::max(low.input_levels, low.filter_levels) > kMaxLevels) {
      return;
    }
    const Planes planes(low.filter_levels);
    const int64_t bits = int64_t{kBitsPerWord} * options.groups *
                         ElementCount(At(first.inputs[low_bit::kFilter]).shape, 1);
    if (planes.count != count ||
        bits * (low.input_levels - 1) * (low.filter_levels - 1) > kMaxExact) {
      return;
    }
    std::vector<int> inputs;
    for (size_t i = 0; i < terms.size(); ++i) {
      if (i % count == 0) inputs.push_back(terms[i]->inputs[0]);
      if (terms[i]->inputs[0] != inputs.back() ||
          terms[i]->inputs[low_bit::kFilter] != low.filters[i % count] ||
          WeightOf(*terms[i], first) != planes.weights[i % count]) {
        return;
      }
    }
    std::optional<Op> quantizer;
    if (inputs.size() > 1) {
      const std::optional<Staircase> staircase = FindStaircase(inputs, options.channels_in);
      if (!staircase) return;
      quantizer = Quantizer(*staircase, inputs[0]);
    }

    Op op;
    SetDefinition(op, *FindOp("LceLowBitConv2d"));
    op.activation = last->activation;
    op.inputs = {quantizer ? quantizer->outputs[0] : inputs[0], low.filters[0], kNoTensor,
                 kNoTensor, first.inputs[low_bit::kBias]};
    last = Absorb(last, OpKind::kMul, op.inputs[low_bit::kMultiplier]);
    last = Absorb(last, OpKind::kAdd, op.inputs[low_bit::kBias]);
    op.outputs = last->outputs;
    options.result = op.outputs[0];
    op.options = std::move(options);
    ahead_[Position(*last)] = std::move(quantizer);
    Replace(*last, std::move(op));
  }

  void FuseProduct(Op& product) {
    const Op* a = Writer(product.inputs[0], OpKind::kUnpackSigns);
    const Op* b = Writer(product.inputs[1], OpKind::kUnpackSigns);
    if (a == nullptr || b == nullptr || At(product.outputs[0]).type != Type::kFloat32 ||
        At(product.inputs[0]).type != Type::kFloat32 ||
        At(product.inputs[1]).type != Type::kFloat32 || !matrix_product::SumsLastAxes(product)) {
      return;
    }
    const int32_t depth = At(product.inputs[0]).shape.back();
    // LceDequantize ignores spare bits, and a count does not.
    const auto is_clean = [&](const Op& dequantize) {
      const Op* quantize = Writer(dequantize.inputs[0], OpKind::kPackSigns);
      return depth % kBitsPerWord == 0 ||
             (quantize != nullptr && At(quantize->inputs[0]).shape.back() == depth);
    };
    if (depth > kMaxExact || !is_clean(*a) || !is_clean(*b)) return;
    Op op;
    SetDefinition(op, sign_product::kDefinition);
    op.inputs = {a->inputs[0], b->inputs[0]};
    op.outputs = product.outputs;
    op.options = depth;
    Replace(product, std::move(op));
  }

  Graph& graph_;
  // By tensor.
  std::vector<Op*> writer_;
  std::vector<Op*> reader_;
  std::vector<int> reads_;
  // By op.
  std::vector<bool> dropped_;
  std::vector<std::optional<Op>> ahead_;  // A new op that runs just before it.
};

}  // namespace

void FuseBitPlanes(Graph& graph) { BitPlaneFuser(graph).Run(); }

}  // namespace lce
