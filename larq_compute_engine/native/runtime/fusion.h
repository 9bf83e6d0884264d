#ifndef LCE_RUNTIME_FUSION_H_
#define LCE_RUNTIME_FUSION_H_

#include "model/graph.h"

namespace lce {

// Folds into each float LceBconv2d the residual ADD after it and the LceQuantize after that, so
// that a residual block passes over its float tensor once. No result changes by a bit.
void FuseResidualBlocks(Graph& graph);

}  // namespace lce

#endif  // LCE_RUNTIME_FUSION_H_
