#ifndef LCE_OPS_BINARY_CONVOLUTION_H_
#define LCE_OPS_BINARY_CONVOLUTION_H_

#include <vector>

#include "ops/sliding.h"

namespace lce::binary_convolution {

// The positions of its inputs. Only fusion adds a residual.
enum Input { kActivations, kFilter, kMultiplier, kBias, kThreshold, kResidual };

// What LceLowBitConv2d has besides. It shares the rest, and so is fused in the same way.
struct LowBitOptions {
  int32_t input_levels = 2;
  int32_t filter_levels = 2;
  bool transposed = false;
  int32_t extra_rows = 0;  // Of a transposed convolution's output.
  int32_t extra_columns = 0;
  // Set where it stands for a sum of LceBconv2d: their filters, which are its planes.
  std::vector<int> filters;
};

struct Options {
  Sliding sliding;
  bool pad_with_ones = false;
  int32_t channels_in = 0;
  LowBitOptions low_bit;
  // Set by validation. After fusion, `result` may be no output, and only tell how values are
  // stored.
  int32_t groups = 1;
  int result = kNoTensor;
  Bounds residual_activation;  // Set by fusion.
};

// Where the signs of real results go, if fusion asked for them. They are the last output, and the
// only one if nothing else reads the values.
inline uint32_t* FusedSigns(const StepContext& context) {
  const size_t last = context.op.outputs.size() - 1;
  const bool are_fused = context.Output(last).type == Type::kInt32 &&
                         context.op.outputs[last] != context.op.as<Options>().result;
  return are_fused ? context.OutputData<uint32_t>(last) : nullptr;
}

}  // namespace lce::binary_convolution

#endif  // LCE_OPS_BINARY_CONVOLUTION_H_
