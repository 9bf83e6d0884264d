#ifndef LCE_TOOLS_INPUTS_H_
#define LCE_TOOLS_INPUTS_H_

#include "lce.h"
#include "tools/flags.h"

namespace lce::tools {

// Fills each input from its file, or else with seeded random values. Throws std::runtime_error.
void FillInputs(const lce_interpreter* interpreter, const Flags& flags);

}  // namespace lce::tools

#endif  // LCE_TOOLS_INPUTS_H_
