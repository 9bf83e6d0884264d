#ifndef LCE_MODEL_OP_OPTIONS_H_
#define LCE_MODEL_OP_OPTIONS_H_

#include "model/graph.h"
#include "model/table_reader.h"

namespace lce {

// Fills in the options that `op.kind` has, from an Operator table of the file.
void ReadOptions(const TableReader& operator_table, Op& op);

}  // namespace lce

#endif  // LCE_MODEL_OP_OPTIONS_H_
