#ifndef LCE_RUNTIME_PADDINGS_H_
#define LCE_RUNTIME_PADDINGS_H_

#include "model/graph.h"

namespace lce {

// Removes each PAD with zeros that only a convolution reads, whose window then starts outside the
// image. Keras writes such a PAD before every strided layer of a MobileNet. The same goes
// for a MIRROR_PAD that only a max-pool reads, which is how the converter spells PyTorch's padding.
void FoldPaddings(Graph& graph);

}  // namespace lce

#endif  // LCE_RUNTIME_PADDINGS_H_
