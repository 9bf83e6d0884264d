// Compiles every kernel for the one Highway target that HWY_BASELINE_TARGETS names.
#include "kernels/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lce {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

#include "kernels/vectors-inl.h"

#include "kernels/float_depthwise-inl.h"
#include "kernels/functions-inl.h"
#include "kernels/patches-inl.h"

#include "kernels/counting-inl.h"
#include "kernels/int8_products-inl.h"

#include "kernels/bilinear-inl.h"
#include "kernels/channelwise-inl.h"
#include "kernels/elementwise-inl.h"
#include "kernels/float_conv-inl.h"
#include "kernels/int8_conv-inl.h"
#include "kernels/int8_depthwise-inl.h"
#include "kernels/moving-inl.h"
#include "kernels/quantization-inl.h"
#include "kernels/reducing-inl.h"
#include "kernels/tall_stem-inl.h"

#include "kernels/levels-inl.h"
#include "kernels/low_bit_bytes-inl.h"

template <class Products, class DepthwiseProducts>
constexpr KernelTable MakeTable() {
  KernelTable table = {};
  table.copy_plane = CopyPlane;
  table.pick = Pick;
  table.rescale_rows = RescaleRows;
  table.bytes_to_floats = BytesToFloats;
  table.resize_bilinear = ResizeBilinear;
  table.reduce = Reduce;
  table.find_largest = FindLargest;
  table.layer_norm = LayerNorm;
  table.l2_norm = L2Norm;
  table.counting = kCounting;
  table.quantize_levels = QuantizeLevels;
  table.lanes = kLanes;
  table.block_channels = kFloatBlock;
  table.float_conv_scratch = FloatConvScratch;
  table.float_conv = FloatConv;
  table.int8.word_values = kWordValues<Products>;
  table.int8.input_offset = Products::kInputOffset;
  table.int8.run_words = Products::kRunWords;
  table.int8.plane_pairs = Products::kPlanePairs;
  table.int8.conv_scratch = Int8ConvScratch<Products>;
  table.int8.conv = Int8Conv<Products>;
  table.int8.depthwise_scratch = Int8DepthwiseScratch<DepthwiseProducts>;
  table.int8.depthwise = Int8Depthwise<DepthwiseProducts>;
  if constexpr (Products::kPlanePairs != kNeverQuicker) {
    table.int8.low_bit_conv = {LowBitBytesScratch<Products>, LowBitByBytes<Products>};
  }
  table.tall_stem_scratch = TallStemScratch;
  table.tall_stem = TallStem;
  table.channelwise = Channelwise;
  table.unary = Unary;
  table.lookup = Lookup;
  table.arithmetic = Arithmetic;
  table.normalize = Normalize;
  table.softmax = Softmax;
  table.pack_signs = PackSigns;
  table.unpack_signs = UnpackSigns;
  table.quantize = Quantize;
  table.dequantize = Dequantize;
  return table;
}

template <class Products, class DepthwiseProducts = Products>
constexpr KernelTable kKernels = MakeTable<Products, DepthwiseProducts>();

}  // namespace
}  // namespace lce
HWY_AFTER_NAMESPACE();
