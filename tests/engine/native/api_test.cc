#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "doctest/doctest.h"
#include "lce.h"
#include "model/model_file.h"
#include "test_models.h"

namespace lce::test {
namespace {

bool LastErrorSays(const char* words) { return std::strstr(lce_last_error(), words) != nullptr; }

// Loads and, if that works, runs.
lce_status TryModel(const uint8_t* bytes, size_t size) {
  lce_options options = LCE_OPTIONS_INIT;
  options.memory_limit = 4 << 20;
  lce_interpreter* interpreter = nullptr;
  const lce_status status = lce_create(bytes, size, &options, &interpreter);
  const Owned owned(interpreter, lce_destroy);
  REQUIRE((interpreter != nullptr) == (status == LCE_OK));
  return status == LCE_OK ? lce_invoke(interpreter) : status;
}

TEST_CASE("null arguments and bad indices are refused") {
  lce_interpreter* interpreter = nullptr;
  CHECK(lce_create(nullptr, 100, nullptr, &interpreter) == LCE_INVALID_ARGUMENT);
  CHECK(lce_create("", 1, nullptr, nullptr) == LCE_INVALID_ARGUMENT);
  CHECK(lce_create(nullptr, 0, nullptr, &interpreter) == LCE_INVALID_MODEL);
  CHECK(lce_create_from_file(nullptr, nullptr, &interpreter) == LCE_INVALID_ARGUMENT);
  CHECK(LastErrorSays("'path' is NULL"));
  CHECK(lce_invoke(nullptr) == LCE_INVALID_ARGUMENT);
  CHECK(lce_input_count(nullptr) == 0);
  CHECK(lce_output(nullptr, 0) == nullptr);
  CHECK(lce_input_name(nullptr, 0) == nullptr);
  CHECK(lce_memory_used(nullptr) == 0);
  lce_destroy(nullptr);

  REQUIRE(lce_create_from_file(ModelPath("int8").c_str(), nullptr, &interpreter) == LCE_OK);
  const Owned owned(interpreter, lce_destroy);
  CHECK(lce_input(interpreter, 1) == nullptr);
  CHECK(lce_output(interpreter, SIZE_MAX) == nullptr);
  CHECK(lce_output_name(interpreter, 1) == nullptr);
  CHECK(lce_step_at(interpreter, lce_step_count(interpreter)) == nullptr);
}

TEST_CASE("bad options are refused by name") {
  const auto refuses = [](void (*change)(lce_options&), lce_status status, const char* words) {
    lce_options options = LCE_OPTIONS_INIT;
    change(options);
    lce_interpreter* interpreter = nullptr;
    CHECK(lce_create_from_file(ModelPath("residual").c_str(), &options, &interpreter) == status);
    CHECK_MESSAGE(LastErrorSays(words), std::string(lce_last_error()));
  };
  refuses([](lce_options& o) { o.struct_size = 0; }, LCE_INVALID_ARGUMENT, "LCE_OPTIONS_INIT");
  refuses([](lce_options& o) { o.num_threads = 257; }, LCE_INVALID_ARGUMENT, "num_threads is 257");
  refuses([](lce_options& o) { o.kernel_path = "mmx"; }, LCE_INVALID_ARGUMENT, "portable");
  refuses([](lce_options& o) { o.memory_limit = 1000; }, LCE_OUT_OF_MEMORY, "limit of 1000");
  refuses([](lce_options& o) { o.struct_size -= 1; }, LCE_INVALID_ARGUMENT, "LCE_OPTIONS_INIT");
  refuses([](lce_options& o) { o.num_input_shapes = 1; }, LCE_INVALID_ARGUMENT, "'input_shapes'");
}

TEST_CASE("bad shapes are refused") {
  const auto refuses = [](lce_shape shape, const char* words) {
    lce_options options = LCE_OPTIONS_INIT;
    options.input_shapes = &shape;
    options.num_input_shapes = 1;
    lce_interpreter* interpreter = nullptr;
    CHECK(lce_create_from_file(ModelPath("residual").c_str(), &options, &interpreter) ==
          LCE_INVALID_ARGUMENT);
    CHECK_MESSAGE(LastErrorSays(words), std::string(lce_last_error()));
  };
  const int32_t sizes[] = {1, -1, 20, 3};
  refuses({nullptr, -1, sizes}, "has -1 axes");
  refuses({nullptr, 4, nullptr}, "'sizes' is NULL");
  refuses({nullptr, 4, sizes}, "a positive size for each axis");
}

TEST_CASE("a model may be at any address, and need not outlive the call") {
  const std::vector<uint8_t> model = ReadModelFile(ModelPath("residual").c_str());
  for (const size_t shift : {0, 1, 2, 4}) {
    std::vector<uint8_t> shifted(shift + model.size());
    std::copy(model.begin(), model.end(), shifted.begin() + shift);
    lce_interpreter* interpreter = nullptr;
    REQUIRE(lce_create(shifted.data() + shift, model.size(), nullptr, &interpreter) == LCE_OK);
    const Owned owned(interpreter, lce_destroy);
    const lce_tensor& output = *lce_output(interpreter, 0);
    const auto run = [&] {
      REQUIRE(lce_invoke(interpreter) == LCE_OK);
      return std::string(static_cast<const char*>(output.data), output.bytes);
    };
    const std::string before = run();
    std::fill(shifted.begin(), shifted.end(), 0xff);
    CHECK((run() == before));
  }
}

// These two earn their keep under the sanitizers.
TEST_CASE("truncated models are refused") {
  for (const char* name : kModelNames) {
    const std::vector<uint8_t> model = ReadModelFile(ModelPath(name).c_str());
    for (size_t size = 0; size + 8 < model.size(); size += 37) {
      const std::vector<uint8_t> start(model.begin(), model.begin() + size);
      REQUIRE(TryModel(start.data(), size) == LCE_INVALID_MODEL);
    }
  }
}

TEST_CASE("damaged models are refused or run, and never crash") {
  std::mt19937 random(0);
  int refused = 0;
  int ran = 0;
  for (const char* name : kModelNames) {
    const std::vector<uint8_t> model = ReadModelFile(ModelPath(name).c_str());
    // The graph is at the end of the file, after the weights.
    const size_t graph_bytes = std::min<size_t>(model.size(), 4000);
    for (int round = 0; round < 1000; ++round) {
      std::vector<uint8_t> damaged = model;
      for (int changes = 1 + random() % 4; changes > 0; --changes) {
        const uint8_t values[] = {0, 1, 2, 0x7f, 0x80, 0xff, static_cast<uint8_t>(random())};
        const size_t back = random() % (round % 4 == 0 ? model.size() : graph_bytes);
        damaged[model.size() - 1 - back] = values[random() % sizeof values];
      }
      ++(TryModel(damaged.data(), damaged.size()) == LCE_OK ? ran : refused);
    }
  }
  CHECK(refused > 500);
  CHECK(ran > 500);
}

}  // namespace
}  // namespace lce::test
