// CONCATENATION, SPLIT, PAD, RESHAPE, TRANSPOSE and slices, as copies of boxes between tensors.
#include <cstring>

#include "runtime/step_makers.h"

namespace lce {
namespace {

// A step in bytes for each axis.
using Strides = std::vector<size_t>;

Strides StridesOf(const Tensor& tensor) {
  Strides strides;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    strides.push_back(ElementCount(tensor.shape, axis + 1) * TypeSize(tensor.type));
  }
  return strides;
}

class BoxCopy {
 public:
  // The box has the shape and type of `box`.
  BoxCopy(const Tensor& box, const char* from, const Strides& from_strides, char* to,
          const Strides& to_strides)
      : from_(from), to_(to), run_(TypeSize(box.type)) {
    for (size_t axis = box.shape.size(); axis-- > 0;) {
      const size_t size = box.shape[axis];
      if (axes_.empty() && from_strides[axis] == run_ && to_strides[axis] == run_) {
        run_ *= size;
      } else if (size > 1) {
        axes_.push_back({size, from_strides[axis], to_strides[axis]});
      }
    }
    if (axes_.empty()) axes_.push_back({1, 0, 0});
  }

  // Copies one of `shares` stretches of the outermost axis.
  void Run(size_t share = 0, size_t shares = 1) const {
    Copy(axes_.size() - 1, EvenPart(axes_.back().size, share, shares), from_, to_);
  }

 private:
  struct Axis {
    size_t size;
    size_t from_step;
    size_t to_step;
  };

  void Copy(size_t depth, Range stretch, const char* from, char* to) const {
    const size_t from_step = axes_[depth].from_step;
    const size_t to_step = axes_[depth].to_step;
    for (size_t i = stretch.begin; i < stretch.end; ++i) {
      if (depth > 0) {
        Copy(depth - 1, {0, axes_[depth - 1].size}, from + i * from_step, to + i * to_step);
      } else if (run_ == sizeof(float)) {  // Transposes; a known size compiles to one move.
        std::memcpy(to + i * to_step, from + i * from_step, sizeof(float));
      } else {
        std::memcpy(to + i * to_step, from + i * from_step, run_);
      }
    }
  }

  const char* from_;
  char* to_;
  size_t run_;              // Bytes that are contiguous on both sides.
  std::vector<Axis> axes_;  // Innermost first.
};

// Each thread takes a stretch of every box, since the boxes interleave in memory.
Step CopyStep(const StepContext& context, std::vector<BoxCopy> copies) {
  const size_t shares =
      Shares(context.Output().elements(), context.op.outputs.size(), context.threads).count();
  return {shares, 0, [shares, copies = std::move(copies)](size_t task, void*) {
            for (const BoxCopy& copy : copies) copy.Run(task, shares);
          }};
}

Step MakeConcatenation(const StepContext& context) {
  const Strides strides = StridesOf(context.Output());
  char* to = context.OutputData<char>();
  std::vector<BoxCopy> copies;
  for (size_t i = 0; i < context.op.inputs.size(); ++i) {
    const Tensor& part = context.Input(i);
    copies.emplace_back(part, context.InputData<char>(i), StridesOf(part), to, strides);
    to += part.shape[context.op.axis] * strides[context.op.axis];
  }
  return CopyStep(context, std::move(copies));
}

Step MakeSplit(const StepContext& context) {
  const Strides strides = StridesOf(context.Input(1));
  const char* from = context.InputData<char>(1);
  std::vector<BoxCopy> copies;
  for (size_t i = 0; i < context.op.outputs.size(); ++i) {
    const Tensor& part = context.Output(i);
    copies.emplace_back(part, from, strides, context.OutputData<char>(i), StridesOf(part));
    from += part.shape[context.op.axis] * strides[context.op.axis];
  }
  return CopyStep(context, std::move(copies));
}

Step MakeTranspose(const StepContext& context) {
  const Strides strides = StridesOf(context.Input(0));
  Strides permuted;
  for (const int32_t axis : context.op.per_axis) permuted.push_back(strides[axis]);
  return CopyStep(context, {BoxCopy(context.Output(), context.InputData<char>(0), permuted,
                                    context.OutputData<char>(), StridesOf(context.Output()))});
}

Step MakeSlice(const StepContext& context) {
  Tensor box;  // The output, with the axes that an index removes.
  box.type = context.Output().type;
  Strides strides = StridesOf(context.Input(0));
  const char* from = context.InputData<char>(0);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const SliceAxis& slice = context.op.slice[axis];
    if (slice.step < 0) return MakeReferenceStep(context);
    box.shape.push_back(slice.count);
    from += slice.start * strides[axis];
    strides[axis] *= slice.step;
  }
  return CopyStep(context,
                  {BoxCopy(box, from, strides, context.OutputData<char>(), StridesOf(box))});
}

Step MakePad(const StepContext& context) {
  const Tensor& input = context.Input(0);
  const Strides strides = StridesOf(context.Output());
  char* output = context.OutputData<char>();
  char* interior = output;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    interior += context.op.per_axis[axis] * strides[axis];
  }
  const BoxCopy copy(input, context.InputData<char>(0), StridesOf(input), interior, strides);
  int32_t* zero = context.memory.Allocate<int32_t>(1);
  if (input.type == Type::kInt8) *zero = ZeroPoint(input);
  const void* value = context.op.HasInput(2) ? context.InputData(2) : zero;
  const size_t value_bytes = TypeSize(input.type);
  const size_t bytes = context.Output().elements() * value_bytes;
  return {1, 0, [=](size_t, void*) {
            constexpr size_t kCachedBytes = 4096;
            std::memcpy(output, value, value_bytes);
            for (size_t filled = value_bytes, more = 0; filled < bytes; filled += more) {
              more = std::min({filled, bytes - filled, kCachedBytes});
              std::memcpy(output + filled, output, more);
            }
            copy.Run();
          }};
}

}  // namespace

Step MakeLayoutStep(const StepContext& context) {
  switch (context.op.kind) {
    case OpKind::kConcatenation:
      return MakeConcatenation(context);
    case OpKind::kSplit:
      return MakeSplit(context);
    case OpKind::kTranspose:
      return MakeTranspose(context);
    case OpKind::kSlice:
    case OpKind::kStridedSlice:
      return MakeSlice(context);
    case OpKind::kReshape:
      if (context.InputData(0) == context.OutputData()) return {0, 0, nullptr};
      return MakeReferenceStep(context);
    default:
      return MakePad(context);
  }
}

}  // namespace lce
