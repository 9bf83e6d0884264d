// The ops that passes look for.
#ifndef LCE_MODEL_OP_KIND_H_
#define LCE_MODEL_OP_KIND_H_

#include <string_view>

namespace lce {

// Each with its definition's name. Only fusion makes the two norms.
#define LCE_OP_KINDS(X)                       \
  X(kAdd, "ADD")                              \
  X(kAveragePool, "AVERAGE_POOL_2D")          \
  X(kBatchMatmul, "BATCH_MATMUL")             \
  X(kBatchNorm, "MUL+ADD")                    \
  X(kBinaryConv, "LceBconv2d")                \
  X(kConcatenation, "CONCATENATION")          \
  X(kConv, "CONV_2D")                         \
  X(kDepthwiseConv, "DEPTHWISE_CONV_2D")      \
  X(kDequantize, "DEQUANTIZE")                \
  X(kDiv, "DIV")                              \
  X(kLayerNorm, "LayerNormalization")         \
  X(kLowBitConv, "LceLowBitConv2d")           \
  X(kMaxPool, "MAX_POOL_2D")                  \
  X(kMean, "MEAN")                            \
  X(kMirrorPad, "MIRROR_PAD")                 \
  X(kMul, "MUL")                              \
  X(kNeg, "NEG")                              \
  X(kPackSigns, "LceQuantize")                \
  X(kPad, "PAD")                              \
  X(kQuantize, "QUANTIZE")                    \
  X(kReshape, "RESHAPE")                      \
  X(kRsqrt, "RSQRT")                          \
  X(kSplit, "SPLIT")                          \
  X(kSqrt, "SQRT")                            \
  X(kSquare, "SQUARE")                        \
  X(kSquaredDifference, "SQUARED_DIFFERENCE") \
  X(kSub, "SUB")                              \
  X(kTranspose, "TRANSPOSE")                  \
  X(kUnpackSigns, "LceDequantize")

enum class OpKind {
#define LCE_DECLARE_KIND(kind, name) kind,
  LCE_OP_KINDS(LCE_DECLARE_KIND) kOther
};

constexpr OpKind KindNamed(std::string_view given) {
#define LCE_MATCH_KIND(kind, name) \
  if (given == name) return OpKind::kind;
  LCE_OP_KINDS(LCE_MATCH_KIND)
  return OpKind::kOther;
}

}  // namespace lce

#endif  // LCE_MODEL_OP_KIND_H_
