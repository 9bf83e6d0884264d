// Every op in its plainest form, one output value at a time. The vector kernels are tested against
// these, and the few cases that have no vector kernel run here. Nothing here allocates.
#ifndef LCE_REFERENCE_REFERENCE_H_
#define LCE_REFERENCE_REFERENCE_H_

#include <vector>

#include "model/graph.h"

namespace lce::reference {

// A tensor and where its values are. Both are null for an absent input.
struct Operand {
  const Tensor* tensor = nullptr;
  void* data = nullptr;

  const Shape& shape() const { return tensor->shape; }
  Type type() const { return tensor->type; }
  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

struct Call {
  const Op* op = nullptr;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
};

// The op must be validated, and not fused.
void Run(const Call& call);

void LceQuantize(const Call& call);
void LceDequantize(const Call& call);
void LceBMaxPool2d(const Call& call);
void LceBconv2d(const Call& call);

void Convolution(const Call& call);
void FullyConnected(const Call& call);
void Pool(const Call& call);
void Reduction(const Call& call);
void Unary(const Call& call);
void Arithmetic(const Call& call);
void Softmax(const Call& call);
void Quantize(const Call& call);
void Dequantize(const Call& call);

void Concatenation(const Call& call);
void Split(const Call& call);
void Pad(const Call& call);
void Reshape(const Call& call);
void Slice(const Call& call);
void Transpose(const Call& call);

}  // namespace lce::reference

#endif  // LCE_REFERENCE_REFERENCE_H_
