#include "model/tflite_reader.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <string_view>

#include "model/builtin_names.h"
#include "model/options_reader.h"
#include "model/signature.h"
#include "model/table_reader.h"

namespace lce {
namespace {

// Field numbers in TFLite's schema.
enum ModelField { kVersion = 0, kOperatorCodes = 1, kSubgraphs = 2, kBuffers = 4, kSignatures = 7 };
enum CodeField { kShortBuiltinCode = 0, kCustomCode = 1, kBuiltinCode = 3 };
enum SubgraphField { kTensors = 0, kGraphInputs = 1, kGraphOutputs = 2, kOperators = 3 };
enum OperatorField { kCodeIndex = 0, kOpInputs = 1, kOpOutputs = 2 };
enum BufferField { kData = 0, kDataOffset = 1, kDataSize = 2 };
enum QuantizationField { kScale = 2, kZeroPoint = 3, kDetails = 5, kQuantizedDimension = 6 };
enum TensorField {
  kShape = 0,
  kType = 1,
  kBuffer = 2,
  kName = 3,
  kQuantization = 4,
  kSparsity = 6,
  kShapeSignature = 7,
  kHasRank = 8,
};

constexpr uint32_t kSchemaVersion = 3;
constexpr int32_t kCustomBuiltinCode = 32;
constexpr size_t kMaxTensors = 100'000;

struct OperatorCode {
  std::string name;
  const OpDefinition* definition;
};

OperatorCode ReadOperatorCode(const TableReader& table, const OpCatalog& catalog) {
  // Old files have only the one-byte field; new ones cap it at 127.
  const int32_t code = std::max<int32_t>(table.Scalar<int8_t>(kShortBuiltinCode),
                                         table.Scalar<int32_t>(kBuiltinCode));
  const bool custom = code == kCustomBuiltinCode;
  const std::string name = custom ? table.Text(kCustomCode) : BuiltinName(code);
  const OpDefinition* definition = catalog.find(name, custom);
  return {custom && definition == nullptr ? Concat("custom op '", name, "'") : name, definition};
}

Tensor ReadTensor(const TableReader& table, const std::vector<TableReader>& buffers) {
  Tensor tensor;
  tensor.name = table.Text(kName);
  tensor.type = static_cast<Type>(table.Scalar<int8_t>(kType));
  tensor.shape = table.List<int32_t>(kShape);
  tensor.signature = table.List<int32_t>(kShapeSignature);
  if (tensor.signature.size() != tensor.shape.size()) tensor.signature = tensor.shape;
  tensor.has_rank = !tensor.shape.empty() || table.Scalar<uint8_t>(kHasRank) != 0;
  RequireSupported(!table.Has(kSparsity), "tensor '", tensor.name,
                   "' is sparse; convert the model without sparsity");

  const TableReader quantization = table.Child(kQuantization);
  RequireSupported(!quantization.Has(kDetails), "tensor '", tensor.name,
                   "' has blockwise or custom quantization; quantize it by channel");
  tensor.scales = quantization.List<float>(kScale);
  tensor.quantized_axis = quantization.Scalar<int32_t>(kQuantizedDimension);
  for (const int64_t zero_point : quantization.List<int64_t>(kZeroPoint)) {
    // Far outside int8 either way, and safe to add to.
    constexpr int64_t kLimit = 1 << 20;
    tensor.zero_points.push_back(static_cast<int32_t>(std::clamp(zero_point, -kLimit, kLimit)));
  }
  tensor.zero_points.resize(tensor.scales.size(),
                            tensor.zero_points.empty() ? 0 : tensor.zero_points[0]);

  const auto buffer = table.Scalar<uint32_t>(kBuffer);
  if (buffer != 0) {
    Require(buffer < buffers.size(), "tensor '", tensor.name, "' uses buffer ", buffer, " of ",
            buffers.size());
    const Bytes data = buffers[buffer].RawOrExternal(kData, kDataOffset, kDataSize);
    if (data.size > 0) tensor.constant = data.data;
    tensor.constant_bytes = data.size;
  }
  return tensor;
}

// The format promises only 4 bytes of alignment, and none for data that follows the FlatBuffer.
void AlignConstants(VerifiedFile& file, std::vector<Tensor>& tensors) {
  std::map<std::pair<const void*, size_t>, const Tensor*> copies;  // Tensors may share their data.
  for (Tensor& tensor : tensors) {
    const void* stored = tensor.constant;
    const size_t alignment = std::max<size_t>(TypeSize(tensor.type), 1);
    if (reinterpret_cast<uintptr_t>(stored) % alignment == 0) continue;
    const size_t bytes = tensor.constant_bytes;
    const auto [first, is_new] = copies.try_emplace({stored, bytes}, &tensor);
    if (is_new) {
      file.ChargeCopy(bytes);
      std::memcpy(tensor.AllocateConstant(bytes), stored, bytes);
    } else {
      tensor.constant = first->second->constant;
      tensor.constant_owner = first->second->constant_owner;
    }
  }
}

// Names every missing op at once, so that nobody has to find them one load at a time.
void RefuseUnsupportedOps(const std::vector<TableReader>& operators,
                          const std::vector<OperatorCode>& codes) {
  std::set<std::string_view> missing;
  std::string names;
  for (const TableReader& table : operators) {
    const auto index = table.Scalar<uint32_t>(kCodeIndex);
    Require(index < codes.size(), "an op uses operator code ", index, " of ", codes.size());
    if (codes[index].definition != nullptr || !missing.insert(codes[index].name).second) continue;
    names += (names.empty() ? "" : ", ") + codes[index].name;
  }
  RequireSupported(missing.empty(), "the model needs ops that this engine lacks: ", names,
                   "; replace those layers, or run them outside the model");
}

}  // namespace

void RequireTfliteHeader(const uint8_t* data, size_t size) {
  Require(size > 0, "the model is empty; pass the contents of a .tflite file");
  const std::string_view start(reinterpret_cast<const char*>(data), std::min<size_t>(size, 8));
  if (start.size() == 8 && start.substr(4) == "TFL3") return;
  Require(start.substr(0, 4) != "\x89HDF" && start.substr(0, 2) != "PK",
          "this is a Keras model or an archive, not a TFLite model; convert or unpack it first");
  Require(start != "version ", "this is a Git LFS pointer, not a model; run 'git lfs pull'");
  Fail(LCE_INVALID_MODEL, "this is not a TFLite model (no TFL3 identifier); pass a .tflite file");
}

void RequireModelSize(uint64_t size) {
  RequireSupported(size < FLATBUFFERS_MAX_BUFFER_SIZE, "models of 2 GiB or more are not supported");
}

Graph ReadTflite(const uint8_t* data, size_t size, const OpCatalog& catalog) {
  RequireTfliteHeader(data, size);
  RequireModelSize(size);
  VerifiedFile file({data, size});
  const TableReader model(file, file.Follow(data));
  const auto version = model.Scalar<uint32_t>(kVersion);
  RequireSupported(version == kSchemaVersion, "the model has schema version ", version, ", not ",
                   kSchemaVersion);

  const std::vector<TableReader> subgraphs = model.Children(kSubgraphs);
  Require(!subgraphs.empty(), "the model has no subgraph");
  const std::vector<TableReader> tensors = subgraphs[0].Children(kTensors);
  const std::vector<TableReader> operators = subgraphs[0].Children(kOperators);
  RequireSupported(std::max(tensors.size(), operators.size()) <= kMaxTensors,
                   "models with more than ", kMaxTensors, " tensors or ops are not supported");

  std::vector<OperatorCode> codes;
  for (const TableReader& table : model.Children(kOperatorCodes)) {
    codes.push_back(ReadOperatorCode(table, catalog));
  }
  RefuseUnsupportedOps(operators, codes);

  Graph graph;
  graph.inputs = subgraphs[0].List<int32_t>(kGraphInputs);
  graph.outputs = subgraphs[0].List<int32_t>(kGraphOutputs);
  const std::vector<TableReader> buffers = model.Children(kBuffers);
  for (const TableReader& table : tensors) graph.tensors.push_back(ReadTensor(table, buffers));
  AlignConstants(file, graph.tensors);
  ReadSignature(model.Children(kSignatures), graph);
  for (const TableReader& table : operators) {
    const OperatorCode& code = codes[table.Scalar<uint32_t>(kCodeIndex)];
    Op op;
    op.label = code.name;
    op.kind = KindNamed(code.name);
    op.definition = code.definition;
    op.inputs = table.List<int32_t>(kOpInputs);
    op.outputs = table.List<int32_t>(kOpOutputs);
    try {
      catalog.read_options(OptionsReader(table), op);
    } catch (const Error& error) {
      Fail(error.status(), "op ", graph.ops.size(), " (", op.label, "): ", error.what());
    }
    graph.ops.push_back(std::move(op));
  }
  return graph;
}

}  // namespace lce
