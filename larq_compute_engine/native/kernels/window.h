#ifndef LCE_KERNELS_WINDOW_H_
#define LCE_KERNELS_WINDOW_H_

#include <cstddef>
#include <cstdint>

namespace lce {

// How a window slides along height or width.
struct WindowAxis {
  int32_t taps = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t pad_before = 0;  // Set by validation.

  // Where a tap of an output position falls in the input; it may be outside.
  int32_t InputIndex(int32_t output, int32_t tap) const {
    return output * stride - pad_before + tap * dilation;
  }
};

// The taps of one output row or column that fall inside the image. There may be none.
struct Span {
  uint32_t first_input;
  uint32_t first_tap;
  uint32_t taps;
};

// A window sliding over an NHWC input, with its borders worked out at load. Steps are in elements.
struct Window {
  size_t output_height;
  size_t output_width;
  size_t taps_y;
  size_t taps_x;
  size_t image_step;
  size_t row_step;
  size_t pixel_step;
  size_t tap_y_step;
  size_t tap_x_step;
  size_t stride_step;
  size_t stride_y;
  bool is_dilated;      // The taps' steps cannot say: in 32 bits, a huge one may wrap around.
  size_t interior_end;  // The column after the last that has all of its taps.
  size_t first_input;   // The element that the kernel's input starts with.
  const Span* rows;
  const Span* columns;

  // Whether its taps touch each other, and each output has some inside the image.
  bool IsDense() const {
    return !is_dilated && rows[0].taps > 0 && rows[output_height - 1].taps > 0 &&
           columns[0].taps > 0 && columns[output_width - 1].taps > 0;
  }
};

// Walks output pixels in order, without dividing at each.
class WindowCursor {
 public:
  WindowCursor(const Window& window, size_t pixel)
      : window_(&window),
        x_(pixel % window.output_width),
        y_(pixel / window.output_width % window.output_height),
        image_(pixel / window.output_width / window.output_height * window.image_step -
               window.first_input) {}

  const Span& row() const { return window_->rows[y_]; }
  const Span& column() const { return window_->columns[x_]; }
  bool IsInterior() const {
    return row().taps == window_->taps_y && column().taps == window_->taps_x;
  }
  // Where the first tap inside the image is.
  size_t InputOffset() const {
    return image_ + row().first_input * window_->row_step +
           column().first_input * window_->pixel_step;
  }

  size_t RowAhead() const { return window_->output_width - x_; }
  // For an interior pixel: how many there are from here to the border.
  size_t InteriorAhead() const { return window_->interior_end - x_; }

  // At most to the start of the next row.
  void Advance(size_t pixels = 1) {
    x_ += pixels;
    if (x_ < window_->output_width) return;
    x_ = 0;
    if (++y_ < window_->output_height) return;
    y_ = 0;
    image_ += window_->image_step;
  }

 private:
  const Window* window_;
  size_t x_;
  size_t y_;
  size_t image_;
};

}  // namespace lce

#endif  // LCE_KERNELS_WINDOW_H_
