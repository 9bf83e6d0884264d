#ifndef LCE_RUNTIME_CONCATENATIONS_H_
#define LCE_RUNTIME_CONCATENATIONS_H_

#include "model/graph.h"

namespace lce {

// Removes each concatenation of channels whose readers can all take its parts where they lie:
// normalizations, and other such concatenations. A dense block then copies nothing, where it would
// copy all of its channels at every layer. It runs after FuseOps.
void DissolveConcatenations(Graph& graph);

}  // namespace lce

#endif  // LCE_RUNTIME_CONCATENATIONS_H_
