#ifndef LCE_MODEL_OP_NAMES_H_
#define LCE_MODEL_OP_NAMES_H_

#include <optional>
#include <string>
#include <string_view>

#include "model/graph.h"

namespace lce {

// The name that TFLite's schema, or the custom code, gives the op.
const char* OpName(OpKind kind);

// Empty if the engine lacks the op.
std::optional<OpKind> FindOp(std::string_view name, bool custom);

// Names every builtin op, so that a refusal can.
std::string BuiltinName(int32_t code);

}  // namespace lce

#endif  // LCE_MODEL_OP_NAMES_H_
