// An op is one definition, in the file of its family. This header brings all that one is made of.
#ifndef LCE_OPS_DEFINITION_H_
#define LCE_OPS_DEFINITION_H_

#include <cstddef>

#include "base/error.h"
#include "model/options_reader.h"
#include "ops/checker.h"
#include "ops/reference.h"
#include "ops/step.h"

namespace lce {

// The positions of the inputs whose memory an op's first output may take, if their types and sizes
// are the same.
constexpr Range kNotInPlace = {0, 0};
constexpr Range kInPlace = {0, 1};

// A costly op can take far longer than moving its tensors does, and so never runs at load. One
// that reads only shapes, and no values, always can.
enum class Cost { kLinear, kCostly, kShapesOnly };

struct OpDefinition {
  const char* name;
  // Sets the op's options from the file. Null if it has none.
  void (*read)(const OptionsReader& file, Op& op);
  // Holds it to its rules, and works out its output shapes.
  void (*check)(const OpChecker& check);
  // Its plainest form, which every other is tested against.
  void (*reference)(const Call& call);
  // Its fast form for the tensors' types, or else MakeReferenceStep.
  Step (*make_step)(const StepContext& context);
  Range in_place = kNotInPlace;
  Cost cost = Cost::kLinear;
  // The bytes that its reference needs to work in, if any.
  uint64_t (*scratch)(const Call& call) = nullptr;
};

inline void SetDefinition(Op& op, const OpDefinition& definition) {
  op.definition = &definition;
  op.kind = KindNamed(op.label = definition.name);
}

struct OpFamily {
  template <size_t kCount>
  constexpr OpFamily(const OpDefinition (&ops)[kCount]) : first(ops), count(kCount) {}

  const OpDefinition* first;
  size_t count;
};

}  // namespace lce

#endif  // LCE_OPS_DEFINITION_H_
