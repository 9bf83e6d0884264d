#include "ops/banded_pair.h"

#include <cstring>

#include "ops/convolution.h"

namespace lce::banded_pair {
namespace {

constexpr size_t kBandBytes = 96 << 10;  // Well within a second-level cache.
constexpr size_t kMinTensorBytes = 256 << 10;
// Each thread makes the rows at its edges again, so it needs many more than those.
constexpr size_t kMinThreadRows = 7;
constexpr int32_t kMaxTaps = 7;

struct Pair {
  Op writer;
  Op reader;
};

// The window of an op whose step can read a band, or null.
const WindowAxis* RowsOf(const Graph& graph, const Op& op) {
  if (op.Is(OpKind::kMaxPool, OpKind::kAveragePool)) return &op.as<Sliding>().rows;
  if (!op.Is(OpKind::kDepthwiseConv)) return nullptr;
  const Tensor& filter = graph.tensors[op.inputs[1]];
  const auto& options = op.as<convolution::Options>();
  const bool fits = filter.type == Type::kFloat32 && filter.shape[3] == options.groups;
  return fits ? &options.sliding.rows : nullptr;
}

bool CanWriteBand(const Graph& graph, const Op& op) {
  if (op.Is(OpKind::kBatchNorm)) return op.outputs.size() == 1;
  if (!op.Is(OpKind::kConv)) return RowsOf(graph, op) != nullptr;
  return graph.tensors[op.inputs[1]].constant != nullptr &&
         (!op.HasInput(2) || graph.tensors[op.inputs[2]].constant != nullptr);
}

struct Turns {
  Step writer;
  Step reader;
  WindowAxis window;
  size_t height;  // Of the tensor between them.
  size_t row_size;
  size_t output_height;
  size_t rows_per_turn;  // Of the output.

  size_t BandRows() const {
    return (rows_per_turn - 1) * window.stride + window.taps + 2 * (writer.row_granule - 1);
  }

  // Makes some output rows of one image. Within it, `held` are the rows that the band has.
  void Run(size_t image, Range rows, float* band, void* scratch) const {
    const size_t top = image * height;
    const size_t granule = writer.row_granule;
    Range held = {0, 0};
    const auto needed_by = [&](size_t row) -> size_t {
      return window.InputIndex(static_cast<int32_t>(row), window.taps);
    };
    for (size_t row = rows.begin, end = 0; row < rows.end; row = end) {
      end = std::min(rows.end, row + rows_per_turn);
      const size_t first = std::max(0, window.InputIndex(static_cast<int32_t>(row), 0));
      if (first < held.end) {
        std::memmove(band, band + (first - held.begin) * row_size,
                     (held.end - first) * row_size * sizeof(float));
        held.begin = first;
      } else {
        held.begin = held.end = first / granule * granule;
      }
      const size_t written = std::min(height, RoundUp(needed_by(end - 1), granule));
      if (held.end < written) {
        writer.write_band({top + held.end, top + written}, {band, top + held.begin}, scratch);
        held.end = written;
      }
      // Reading all that was written leaves the fewest rows to move.
      while (end < rows.end && needed_by(end) <= held.end) ++end;
      reader.read_band({image * output_height + row, image * output_height + end},
                       {band, top + held.begin});
    }
  }
};

Step MakeFastStep(const StepContext& context) {
  const Pair& pair = context.op.as<Pair>();
  const auto step_of = [&](const Op& op) {
    return MakeStep({context.graph, op, context.kernels, 1, context.storage, context.memory});
  };
  const Shape& between = context.graph.tensors[pair.writer.outputs[0]].shape;
  const Shape& output = context.Output().shape;
  Turns turns = {step_of(pair.writer),
                 step_of(pair.reader),
                 *RowsOf(context.graph, pair.reader),
                 static_cast<size_t>(between[1]),
                 ElementCount(between, 2),
                 static_cast<size_t>(output[1]),
                 0};
  const uint64_t row_bytes = uint64_t{turns.row_size} * sizeof(float);
  const size_t new_rows = std::max<size_t>(kBandBytes / row_bytes, turns.writer.row_granule);
  turns.rows_per_turn = CeilDiv(new_rows, static_cast<size_t>(turns.window.stride));

  const uint64_t band_bytes = RoundUp(turns.BandRows() * row_bytes, kAlignment);
  const size_t all_rows = ElementCount(output, 0, 2);
  const size_t tasks = context.threads;
  return {tasks, band_bytes + turns.writer.scratch_bytes, [=](size_t task, void* scratch) {
            const size_t height = turns.output_height;
            const Range rows = EvenPart(all_rows, task, tasks);
            for (size_t image = rows.begin / height; image * height < rows.end; ++image) {
              const size_t top = image * height;
              turns.Run(image, {std::max(rows.begin, top) - top, std::min(rows.end - top, height)},
                        static_cast<float*>(scratch), static_cast<char*>(scratch) + band_bytes);
            }
          }};
}

const OpDefinition kDefinition = {"a banded pair", nullptr, nullptr, nullptr, MakeFastStep};

}  // namespace

std::optional<Op> Join(const Graph& graph, const Op& writer, const Op& reader, size_t threads) {
  const Tensor& between = graph.tensors[writer.outputs[0]];
  if (between.type != Type::kFloat32 || between.bytes() < kMinTensorBytes) return std::nullopt;
  const WindowAxis* window = RowsOf(graph, reader);
  if (window == nullptr || window->dilation != 1 || window->taps > kMaxTaps ||
      window->stride > window->taps || !CanWriteBand(graph, writer) ||
      ElementCount(graph.tensors[reader.outputs[0]].shape, 0, 2) < kMinThreadRows * threads) {
    return std::nullopt;
  }
  Op op = {&kDefinition,        OpKind::kOther, writer.label + "+" + reader.label,
           writer.inputs,       reader.outputs, {},
           Pair{writer, reader}};
  op.inputs.insert(op.inputs.end(), reader.inputs.begin() + 1, reader.inputs.end());
  return op;
}

}  // namespace lce::banded_pair
