// The ops that move values of any type without changing them.
#include <cstring>

#include "model/encoding.h"
#include "reference/indexing.h"
#include "reference/reference.h"

namespace lce::reference {
namespace {

void Move(const Operand& from, size_t from_offset, const Operand& to, size_t to_offset) {
  const size_t size = TypeSize(to.type());
  std::memcpy(to.as<char>() + to_offset * size, from.as<char>() + from_offset * size, size);
}

}  // namespace

void Concatenation(const Call& call) {
  const Operand& output = call.outputs[0];
  int32_t start = 0;
  for (const Operand& input : call.inputs) {
    ForEachIndex(input.shape(), [&](Index index, size_t offset) {
      index[call.op->axis] += start;
      Move(input, offset, output, Offset(output.shape(), index));
    });
    start += input.shape()[call.op->axis];
  }
}

void Split(const Call& call) {
  const Operand& input = call.inputs[1];
  int32_t start = 0;
  for (const Operand& output : call.outputs) {
    ForEachIndex(output.shape(), [&](Index index, size_t offset) {
      index[call.op->axis] += start;
      Move(input, Offset(input.shape(), index), output, offset);
    });
    start += output.shape()[call.op->axis];
  }
}

void Pad(const Call& call) {
  const Operand& input = call.inputs[0];
  const Operand& output = call.outputs[0];
  int32_t zero = input.type() == Type::kInt8 ? ZeroPoint(*input.tensor) : 0;
  const Operand value = call.op->HasInput(2) ? call.inputs[2] : Operand{input.tensor, &zero};
  ForEachIndex(output.shape(), [&](const Index&, size_t at) { Move(value, 0, output, at); });
  ForEachIndex(input.shape(), [&](Index index, size_t offset) {
    for (size_t axis = 0; axis < input.shape().size(); ++axis) {
      index[axis] += call.op->per_axis[axis];
    }
    Move(input, offset, output, Offset(output.shape(), index));
  });
}

void Reshape(const Call& call) {
  std::memmove(call.outputs[0].data, call.inputs[0].data, call.inputs[0].tensor->bytes());
}

void Slice(const Call& call) {
  const Operand& input = call.inputs[0];
  const std::vector<SliceAxis>& slice = call.op->slice;
  Index counts = {};
  for (size_t axis = 0; axis < slice.size(); ++axis) counts[axis] = slice[axis].count;
  ForEachIndex(counts, slice.size(), [&](Index index, size_t offset) {
    for (size_t axis = 0; axis < slice.size(); ++axis) {
      index[axis] = slice[axis].start + index[axis] * slice[axis].step;
    }
    Move(input, Offset(input.shape(), index), call.outputs[0], offset);
  });
}

void Transpose(const Call& call) {
  const Operand& input = call.inputs[0];
  ForEachIndex(call.outputs[0].shape(), [&](const Index& index, size_t offset) {
    Index source = {};
    for (size_t axis = 0; axis < input.shape().size(); ++axis) {
      source[call.op->per_axis[axis]] = index[axis];
    }
    Move(input, Offset(input.shape(), source), call.outputs[0], offset);
  });
}

}  // namespace lce::reference
