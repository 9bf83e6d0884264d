// The ops that look values up by index. An index out of range fails the inference. So each step is
// one task, which runs on the caller's thread and may throw.
#include "ops/gathering.h"

#include "ops/box_copy.h"
#include "ops/definition.h"

namespace lce::gathering {
namespace {

constexpr Types kIndices = {Type::kInt32, Type::kInt64};

void ReadGather(const OptionsReader& file, Op& op) {
  const TableReader stored = file.Builtin(23);
  op.options = Options{stored.Scalar<int32_t>(0), stored.Scalar<int32_t>(1)};
}

// The indexed axes give way to those of the indices that are not batch axes.
void SetShape(const OpChecker& check, const Shape& values, const Shape& positions) {
  const Options& options = check.op().as<Options>();
  Shape shape(values.begin(), values.begin() + options.axis);
  shape.insert(shape.end(), positions.begin() + options.batch_axes, positions.end());
  shape.insert(shape.end(), values.begin() + options.axis + options.indexed_axes, values.end());
  check.SetOutputShape(shape);
}

void CheckGather(const OpChecker& check) {
  Options& options = check.op().as<Options>();
  check.Arity(2, 2);
  const Tensor& values = MovedInput(check);
  const Shape& indices = check.Input(1, kIndices).shape;
  options.axis = NormalizeAxis(options.axis, values);
  const auto rank = static_cast<int32_t>(indices.size());
  int32_t& shared = options.batch_axes;
  if (shared < 0) shared += rank;
  Require(shared >= 0 && shared <= std::min(rank, options.axis) &&
              std::equal(indices.begin(), indices.begin() + shared, values.shape.begin()),
          "shapes ", values.shape, " and ", indices, " do not share ", shared,
          " batch axes before axis ", options.axis);
  SetShape(check, values.shape, indices);
}

void CheckGatherNd(const OpChecker& check) {
  check.Arity(2, 2);
  const Shape& values = MovedInput(check).shape;
  const Shape& indices = check.Input(1, kIndices).shape;
  Require(!indices.empty() && static_cast<size_t>(indices.back()) <= values.size(),
          "indices of shape ", indices, " do not fit the shape ", values);
  check.op().options = Options{0, 0, indices.back()};
  SetShape(check, values, {indices.begin(), indices.end() - 1});
}

// With dynamic-range quantization the table is int8, with one scale or one for each row.
void CheckLookup(const OpChecker& check) {
  check.Arity(2, 2);
  const Tensor& indices = check.Input(0, kIndices, 1);
  const Tensor& table = check.Input(1, kAnyType);
  Require(!table.shape.empty(), "its table is a scalar");
  if (table.type == Type::kInt8 && check.Output(kAnyType).type == Type::kFloat32) {
    const size_t scales = table.scales.size();
    Require(
        scales == 1 || (scales == static_cast<size_t>(table.shape[0]) && table.quantized_axis == 0),
        "tensor '", table.name, "' needs one scale, or one for each row");
  } else {
    MovedInput(check, 1);
  }
  check.op().options = Options();
  SetShape(check, table.shape, indices.shape);
}

// The values are [batches][groups][choices][run], and the output [batches][groups][count][run].
class Lookup {
 public:
  // The other of the first two inputs has the indices.
  Lookup(const Call& call, size_t values_position)
      : values(call.inputs[values_position]),
        op_(*call.op),
        options_(op_.as<Options>()),
        indices_(call.inputs[1 - values_position]) {
    const size_t end = options_.axis + options_.indexed_axes;
    batches = ElementCount(values.shape(), 0, options_.batch_axes);
    groups = ElementCount(values.shape(), options_.batch_axes, options_.axis);
    choices = ElementCount(values.shape(), options_.axis, end);
    run = ElementCount(values.shape(), end);
    count = indices_.tensor->elements() / batches / options_.indexed_axes;
  }

  size_t Choice(size_t batch, size_t i) const {
    size_t choice = 0;
    for (int32_t axis = 0; axis < options_.indexed_axes; ++axis) {
      const int64_t index = indices_.Integer((batch * count + i) * options_.indexed_axes + axis);
      const int32_t size = values.shape()[options_.axis + axis];
      if (index < 0 || index >= size) {
        Fail(LCE_INVALID_ARGUMENT, op_.label, ": tensor '", indices_.tensor->name,
             "' holds the index ", index, ", but indices must be from 0 to ", size - 1);
      }
      choice = choice * size + static_cast<size_t>(index);
    }
    return choice;
  }

  Operand values;
  size_t batches, groups, choices, run, count;

 private:
  const Op& op_;
  const Options& options_;
  Operand indices_;
};

template <size_t kValues>
void Reference(const Call& call) {
  const Lookup lookup(call, kValues);
  const Tensor& table = *lookup.values.tensor;
  const Operand& output = call.outputs[0];
  for (size_t group = 0, at = 0; group < lookup.batches * lookup.groups; ++group) {
    for (size_t i = 0; i < lookup.count; ++i, at += lookup.run) {
      const size_t row = group * lookup.choices + lookup.Choice(group / lookup.groups, i);
      const size_t start = row * lookup.run;
      if (table.type == output.type()) {
        for (size_t j = 0; j < lookup.run; ++j) Move(lookup.values, start + j, output, at + j);
        continue;
      }
      const size_t own = table.scales.size() > 1 ? row : 0;
      const Encoding encoding = {table.scales[own], 0, table.zero_points[own]};
      for (size_t j = 0; j < lookup.run; ++j) {
        output.as<float>()[at + j] = encoding.Decode(lookup.values.as<int8_t>()[start + j]);
      }
    }
  }
}

template <size_t kValues>
Step MakeFastStep(const StepContext& context) {
  if (context.Input(kValues).type != context.Output().type) return MakeReferenceStep(context);
  const Lookup lookup(BindCall(context), kValues);
  const size_t run = lookup.run * TypeSize(context.Output().type);
  return {1, uint64_t{lookup.count} * sizeof(int32_t),
          [=, pick = context.kernels->pick, output = context.OutputData<char>()](size_t,
                                                                                 void* scratch) {
            auto* chosen = static_cast<int32_t*>(scratch);
            PickArgs args = {run, lookup.count, chosen, lookup.values.as<char>(), output};
            for (size_t batch = 0; batch < lookup.batches; ++batch) {
              for (size_t i = 0; i < lookup.count; ++i) {
                chosen[i] = static_cast<int32_t>(lookup.Choice(batch, i));
              }
              for (size_t group = 0; group < lookup.groups; ++group) {
                pick(args);
                args.from += lookup.choices * run;
                args.to += lookup.count * run;
              }
            }
          }};
}

constexpr OpDefinition kOps[] = {
    {"EMBEDDING_LOOKUP", nullptr, CheckLookup, Reference<1>, MakeFastStep<1>},
    {"GATHER", ReadGather, CheckGather, Reference<0>, MakeFastStep<0>},
    {"GATHER_ND", nullptr, CheckGatherNd, Reference<0>, MakeFastStep<0>},
};

}  // namespace

OpFamily Family() { return kOps; }

}  // namespace lce::gathering
