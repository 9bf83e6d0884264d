#include "ops/tall_stem.h"

#include <cmath>

namespace lce::convolution {
namespace {

using Taps = std::array<double, winograd::kPhaseTaps>;

// What each tap of a phase counts for at a point: the filter's value there, divided by that point's
// distances to the others.
Taps FactorsAt(size_t point) {
  using namespace winograd;
  if (point == kInfinity) return {0, 0, 0, 1};
  const size_t pair = point / 2;
  const double x = point % 2 == 0 ? kRoots[pair] : -kRoots[pair];
  const double first = 1 / (2 * x * (x * x - Square(pair + 1)) * (x * x - Square(pair + 2)));
  return {first, first * x, first * x * x, first * x * x * x};
}

// Turns [tap][size] into [phase][size], at one point.
std::vector<double> AtPoint(const double* values, size_t taps, size_t size, const StemAxis& axis,
                            size_t point) {
  const Taps factors = FactorsAt(point);
  std::vector<double> sums(axis.phases * size);
  for (size_t tap = 0; tap < taps; ++tap) {
    const double factor = factors[tap / axis.phases];
    double* sum = &sums[tap % axis.phases * size];
    for (size_t i = 0; i < size; ++i) sum[i] += factor * values[tap * size + i];
  }
  sums.resize(axis.PhasesAt(point) * size);
  return sums;
}

const float* PackStemWeights(const StepContext& context, const TallStemArgs& args) {
  using winograd::kPoints;
  const size_t width = context.kernels->block_channels;
  const Tensor& filter = context.Input(1);
  const size_t filter_size = filter.elements() / args.channels;
  const size_t row_size = filter_size / filter.shape[1] * width;
  uint64_t block_size = 0;
  for (size_t i = 0; i < kPoints * kPoints; ++i) {
    block_size += (1 + args.PatchSize(i / kPoints, i % kPoints)) * width;
  }
  float* const packed = context.memory.Allocate<float>(block_size * CeilDiv(args.channels, width));
  float* to = packed;
  for (size_t first = 0; first < args.channels; first += width) {
    std::vector<double> block(filter_size * width);
    for (size_t lane = 0; lane < std::min(width, args.channels - first); ++lane) {
      // The first point is 1, whose product every output of a tile takes unscaled.
      if (context.op.HasInput(2)) to[lane] = context.Input(2).values<float>()[first + lane];
      for (size_t i = 0; i < filter_size; ++i) {
        block[i * width + lane] = filter.values<float>()[(first + lane) * filter_size + i];
      }
    }
    for (size_t row = 0; row < kPoints; ++row) {
      const auto phases = AtPoint(block.data(), filter.shape[1], row_size, args.rows, row);
      for (size_t column = 0; column < kPoints; ++column) {
        to += width;
        for (size_t i = 0; i < phases.size(); i += row_size) {
          for (const double weight :
               AtPoint(&phases[i], filter.shape[2], args.depth * width, args.columns, column)) {
            *to++ = static_cast<float>(weight);
          }
        }
      }
    }
  }
  return packed;
}

// From 7 taps at stride 2 to 16 at stride 4. With fewer in each phase, too little is saved.
bool HasLongPhases(const WindowAxis& axis) {
  return axis.dilation == 1 && axis.stride >= 2 && axis.stride <= 4 &&
         axis.taps >= std::max(7, 3 * axis.stride - 1) && axis.taps <= 4 * axis.stride;
}

StemAxis MakeStemAxis(const WindowAxis& axis, size_t inputs, size_t outputs) {
  return {inputs, outputs, static_cast<size_t>(axis.pad_before), static_cast<size_t>(axis.stride),
          static_cast<size_t>(std::max(1, axis.taps - 3 * axis.stride))};
}

// A bias counts for as much as noise of its size divided by the weights' norm. Without one,
// black pixels must give exactly zero, so no value is harmless.
float HarmlessValue(const Layer& layer) {
  double harmless = winograd::kMaxValue;
  for (size_t channel = 0, size = layer.patch_size(); channel < layer.channels; ++channel) {
    const float* weights = layer.filter.values<float>() + channel * size;
    double squares = 0;
    for (size_t i = 0; i < size; ++i) squares += double{weights[i]} * weights[i];
    if (squares == 0) continue;
    const double bias = layer.bias != nullptr ? std::abs(layer.bias->values<float>()[channel]) : 0;
    harmless = std::min(harmless, winograd::kMaxContrast * bias / std::sqrt(squares));
  }
  return static_cast<float>(harmless);
}

}  // namespace

bool IsTallStem(const StepContext& context) {
  const Options& options = context.op.as<Options>();
  return context.op.Is(OpKind::kConv) && options.groups == 1 &&
         context.Input(1).type == Type::kFloat32 && context.Input(0).shape[3] <= kMaxStemDepth &&
         HasLongPhases(options.sliding.rows) && HasLongPhases(options.sliding.columns);
}

Step MakeTallStemStep(const StepContext& context, const Layer& layer) {
  const Sliding& sliding = context.op.as<Options>().sliding;
  const Shape& input = context.Input(0).shape;
  const Shape& output = context.Output().shape;
  TallStemArgs args = {};
  args.input = context.InputData<float>(0);
  args.rows = MakeStemAxis(sliding.rows, input[1], output[1]);
  args.columns = MakeStemAxis(sliding.columns, input[2], output[2]);
  args.depth = input[3];
  args.channels = output[3];
  args.blocks = PackStemWeights(context, args);
  const Window window = MakeWindow(sliding, input, output, context.memory);
  args.direct = PackLayer(context, layer, args.input, &window).args;
  args.harmless = HarmlessValue(layer);
  args.activation = context.op.activation;
  args.output = context.OutputData<float>();

  const size_t image_bands = CeilDiv(args.rows.outputs, winograd::kOutputs);
  const Shares shares = context.Share(output[0] * image_bands,
                                      uint64_t{args.columns.outputs} * context.Input(1).elements());
  const auto kernel = context.kernels->tall_stem;
  Step step = {shares.count(), context.kernels->tall_stem_scratch(args),
               [=](size_t task, void* scratch) { kernel(args, shares[task], scratch); }};
  step.row_granule = winograd::kOutputs;
  step.write_band = [=](Range rows, Band band, void* scratch) {
    TallStemArgs banded = args;
    banded.output = band.data;
    banded.first_row = band.first_row;
    const size_t first = rows.begin / args.rows.outputs * image_bands +
                         rows.begin % args.rows.outputs / winograd::kOutputs;
    kernel(banded, {first, first + CeilDiv(rows.size(), winograd::kOutputs)}, scratch);
  };
  return step;
}

}  // namespace lce::convolution
