#ifndef LCE_REFERENCE_INDEXING_H_
#define LCE_REFERENCE_INDEXING_H_

#include <algorithm>
#include <array>

#include "base/integers.h"
#include "model/graph.h"

namespace lce::reference {

using Index = std::array<int32_t, kMaxRank>;

// Calls visit(index, offset) for each element, in row-major order.
template <typename Visit>
void ForEachIndex(const Index& sizes, size_t rank, Visit visit) {
  Index index = {};
  for (size_t offset = 0;; ++offset) {
    visit(index, offset);
    size_t axis = rank;
    while (axis > 0 && ++index[axis - 1] == sizes[axis - 1]) index[--axis] = 0;
    if (axis == 0) return;
  }
}

template <typename Visit>
void ForEachIndex(const Shape& shape, Visit visit) {
  Index sizes = {};
  std::copy(shape.begin(), shape.end(), sizes.begin());
  ForEachIndex(sizes, shape.size(), visit);
}

inline size_t Offset(const Shape& shape, const Index& index) {
  size_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + index[axis];
  return offset;
}

// Calls visit(tap_y, tap_x, offset of the input pixel) for the taps of an output pixel that fall
// inside an NHWC input.
template <typename Visit>
void ForEachTap(const Op& op, const Shape& input, const Index& output, Visit visit) {
  // A pool's window may be far larger than the image.
  const auto first_tap = [](const WindowAxis& axis, int32_t position) {
    return CeilDiv(std::max(0, -axis.InputIndex(position, 0)), axis.dilation);
  };
  for (int32_t tap_y = first_tap(op.rows, output[1]); tap_y < op.rows.taps; ++tap_y) {
    const int32_t y = op.rows.InputIndex(output[1], tap_y);
    if (y >= input[1]) break;
    for (int32_t tap_x = first_tap(op.columns, output[2]); tap_x < op.columns.taps; ++tap_x) {
      const int32_t x = op.columns.InputIndex(output[2], tap_x);
      if (x >= input[2]) break;
      visit(tap_y, tap_x, Offset(input, {output[0], y, x, 0}));
    }
  }
}

}  // namespace lce::reference

#endif  // LCE_REFERENCE_INDEXING_H_
