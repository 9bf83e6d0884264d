// The step for a stem that Winograd's method makes several times as fast.
#ifndef LCE_OPS_TALL_STEM_H_
#define LCE_OPS_TALL_STEM_H_

#include "ops/convolution.h"
#include "ops/weights.h"

namespace lce::convolution {

bool IsTallStem(const StepContext& context);
Step MakeTallStemStep(const StepContext& context, const Layer& layer);

}  // namespace lce::convolution

#endif  // LCE_OPS_TALL_STEM_H_
