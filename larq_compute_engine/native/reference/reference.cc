#include "reference/reference.h"

namespace lce::reference {

void Run(const Call& call) {
  switch (call.op->kind) {
    case OpKind::kLceBconv2d:
      return LceBconv2d(call);
    case OpKind::kLceBMaxPool2d:
      return LceBMaxPool2d(call);
    case OpKind::kLceDequantize:
      return LceDequantize(call);
    case OpKind::kLceQuantize:
      return LceQuantize(call);
    case OpKind::kAbs:
    case OpKind::kLeakyRelu:
    case OpKind::kLogistic:
    case OpKind::kRelu:
    case OpKind::kRelu0To1:
    case OpKind::kRelu6:
    case OpKind::kReluN1To1:
    case OpKind::kRound:
    case OpKind::kSign:
    case OpKind::kTanh:
      return Unary(call);
    case OpKind::kAdd:
    case OpKind::kDiv:
    case OpKind::kMaximum:
    case OpKind::kMinimum:
    case OpKind::kMul:
    case OpKind::kPrelu:
    case OpKind::kSub:
      return Arithmetic(call);
    case OpKind::kAveragePool2d:
    case OpKind::kMaxPool2d:
      return Pool(call);
    case OpKind::kConcatenation:
      return Concatenation(call);
    case OpKind::kConv2d:
    case OpKind::kDepthwiseConv2d:
      return Convolution(call);
    case OpKind::kDequantize:
      return Dequantize(call);
    case OpKind::kFullyConnected:
      return FullyConnected(call);
    case OpKind::kMean:
    case OpKind::kReduceMax:
      return Reduction(call);
    case OpKind::kPad:
    case OpKind::kPadV2:
      return Pad(call);
    case OpKind::kQuantize:
      return Quantize(call);
    case OpKind::kReshape:
      return Reshape(call);
    case OpKind::kSlice:
    case OpKind::kStridedSlice:
      return Slice(call);
    case OpKind::kSoftmax:
      return Softmax(call);
    case OpKind::kSplit:
      return Split(call);
    case OpKind::kTranspose:
      return Transpose(call);
  }
}

}  // namespace lce::reference
