// Activations, broadcast arithmetic and SOFTMAX. An output may be the memory of an input with the
// same shape. Included by all_kernels-inl.h.

template <class Function>
HWY_INLINE void Map(const float* input, Range range, float* output, const Function& function) {
  ForEachVector(range, [&](size_t i, auto lanes) LCE_LAMBDA {
    lanes.Store(function(lanes.Load(kF32, input + i)), kF32, output + i);
  });
}

void Unary(const UnaryArgs& args, Range elements) {
  const Floats one = hn::Set(kF32, 1);
  const Floats slope = hn::Set(kF32, args.coefficient);
  const auto map = [&](const auto& function)
                       LCE_LAMBDA { Map(args.input, elements, args.output, function); };
  switch (args.function) {
    case UnaryFunction::kAbs:
      return map([](Floats x) LCE_LAMBDA { return hn::Abs(x); });
    case UnaryFunction::kCeil:
      return map([](Floats x) LCE_LAMBDA { return hn::Ceil(x); });
    case UnaryFunction::kCos:
      return map([](Floats x) LCE_LAMBDA {
        return ByLane(x, x, [](float v, float) { return std::cos(v); });
      });
    case UnaryFunction::kCube:
      return map([](Floats x) LCE_LAMBDA { return hn::Mul(hn::Mul(x, x), x); });
    case UnaryFunction::kElu:
      return map([](Floats x) LCE_LAMBDA { return Elu(x); });
    case UnaryFunction::kExp:
      return map([](Floats x) LCE_LAMBDA { return Exp(x); });
    case UnaryFunction::kFloor:
      return map([](Floats x) LCE_LAMBDA { return hn::Floor(x); });
    case UnaryFunction::kGelu:
      return map([](Floats x) LCE_LAMBDA { return Gelu(x); });
    case UnaryFunction::kGeluByTanh:
      return map([](Floats x) LCE_LAMBDA { return GeluByTanh(x); });
    case UnaryFunction::kHardSwish:
      return map([](Floats x) LCE_LAMBDA { return HardSwish(x); });
    case UnaryFunction::kLeakyRelu:
      return map([&](Floats x) LCE_LAMBDA { return ScaleNegatives(x, slope); });
    case UnaryFunction::kLog:
      return map([](Floats x) LCE_LAMBDA { return Log(x); });
    case UnaryFunction::kLogistic:
      return map([](Floats x) LCE_LAMBDA { return Logistic(x); });
    case UnaryFunction::kNeg:
      return map([](Floats x) LCE_LAMBDA { return hn::Neg(x); });
    case UnaryFunction::kRound:
      return map([](Floats x) LCE_LAMBDA { return hn::Round(x); });
    case UnaryFunction::kRsqrt:
      return map([&](Floats x) LCE_LAMBDA { return Divide(one, SquareRoot(x)); });
    case UnaryFunction::kSign:
      return map([](Floats x) LCE_LAMBDA { return Sign(x); });
    case UnaryFunction::kSin:
      return map([](Floats x) LCE_LAMBDA {
        return ByLane(x, x, [](float v, float) { return std::sin(v); });
      });
    case UnaryFunction::kSqrt:
      return map([](Floats x) LCE_LAMBDA { return SquareRoot(x); });
    case UnaryFunction::kSquare:
      return map([](Floats x) LCE_LAMBDA { return hn::Mul(x, x); });
    case UnaryFunction::kTanh:
      return map([](Floats x) LCE_LAMBDA { return Tanh(x); });
    case UnaryFunction::kClamp:
      return map(Clamp(args.bounds));
  }
}

void Lookup(const LookupArgs& shared_args, Range elements) {
  const LookupArgs args = shared_args;  // A copy that the stores below cannot alias.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3_DL || (HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64)
  constexpr hn::ScalableTag<uint8_t> d;
  ForEachVector<kByteLanes>(elements, [&](size_t i, auto lanes) LCE_LAMBDA {
    const auto index = lanes.Load(d, args.input + i);
    auto found = index;
#if HWY_TARGET == HWY_AVX3_DL
    const auto half = [&](const uint8_t* table) LCE_LAMBDA {
      return _mm512_permutex2var_epi8(hn::LoadU(d, table).raw, index.raw,
                                      hn::LoadU(d, table + 64).raw);
    };
    found.raw = _mm512_mask_blend_epi8(_mm512_movepi8_mask(index.raw), half(args.table),
                                       half(args.table + 128));
#elif HWY_TARGET == HWY_AVX2
    // Each sixteenth of the table in turn. An index outside it gets its top bit set, and finds 0.
    found = hn::Zero(d);
    auto rest = index;
    LCE_UNROLL for (size_t first = 0; first < 256; first += 16) {
      const auto within = hn::SaturatedAdd(rest, hn::Set(d, 0x70));
      found = hn::Or(found, hn::TableLookupBytesOr0(hn::LoadDup128(d, args.table + first), within));
      rest = hn::Sub(rest, hn::Set(d, 16));
      Pin(rest);
    }
#else
    LCE_UNROLL for (size_t first = 0; first < 256; first += 64) {
      const auto within = hn::Sub(index, hn::Set(d, first));
      found.raw = vqtbx4q_u8(found.raw, vld1q_u8_x4(args.table + first), within.raw);
    }
#endif
    lanes.Store(found, d, args.output + i);
  });
#else
  for (size_t i = elements.begin; i < elements.end; ++i) args.output[i] = args.table[args.input[i]];
#endif
}

HWY_INLINE Floats Combine(BinaryFunction function, Floats a, Floats b) {
  switch (function) {
    case BinaryFunction::kAdd:
      return hn::Add(a, b);
    case BinaryFunction::kSub:
      return hn::Sub(a, b);
    case BinaryFunction::kMul:
      return hn::Mul(a, b);
    case BinaryFunction::kDiv:
      return Divide(a, b);
    case BinaryFunction::kMaximum:  // hn::Max and hn::Min treat NaN differently on each CPU.
      return hn::IfThenElse(hn::Lt(a, b), b, a);
    case BinaryFunction::kMinimum:
      return hn::IfThenElse(hn::Lt(b, a), b, a);
    case BinaryFunction::kPrelu:
      return ScaleNegatives(a, b);
    case BinaryFunction::kSquaredDifference:
      return hn::Mul(hn::Sub(a, b), hn::Sub(a, b));
    case BinaryFunction::kPow:
      return ByLane(a, b, [](float x, float y) { return std::pow(x, y); });
    case BinaryFunction::kFloorDiv:
      return hn::Floor(Divide(a, b));
    case BinaryFunction::kFloorMod:
      return ByLane(a, b, [](float x, float y) {
        const float rest = std::fmod(x, y);
        return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
      });
  }
  __builtin_unreachable();
}

template <BinaryFunction kFunction, typename T>
HWY_NOINLINE void CombineElements(const ArithmeticArgs& args, Range elements) {
  const Codec<T> a_codec(args.a.encoding);
  const Codec<T> b_codec(args.b.encoding);
  const Codec<T> codec(args.output.encoding, args.activation);
  const Int8Adder adder(args.sum);
  const Broadcast& axes = args.broadcast;
  const size_t last = axes.rank - 1;
  const bool a_moves = axes.a_steps[last] != 0;
  const bool b_moves = axes.b_steps[last] != 0;
  std::array<size_t, kMaxRank> index = {};
  for (size_t axis = axes.rank, rest = elements.begin; axis-- > 0; rest /= axes.sizes[axis]) {
    index[axis] = rest % axes.sizes[axis];
  }
  for (size_t done = elements.begin; done < elements.end;) {
    const T* a = static_cast<const T*>(args.a.data);
    const T* b = static_cast<const T*>(args.b.data);
    for (size_t axis = 0; axis <= last; ++axis) {
      a += index[axis] * axes.a_steps[axis];
      b += index[axis] * axes.b_steps[axis];
    }
    T* output = static_cast<T*>(args.output.data) + done;
    const size_t count = std::min(axes.sizes[last] - index[last], elements.end - done);
    if constexpr (kFunction == BinaryFunction::kAdd && std::is_same_v<T, int8_t>) {
      const Ints first_a = hn::Set(kI32, *a);
      const Ints first_b = hn::Set(kI32, *b);
      ForEachVector({0, count}, [&](size_t i, auto lanes) LCE_LAMBDA {
        const Ints sums = adder.Add(a_moves ? LoadBytes(lanes, a + i) : first_a,
                                    b_moves ? LoadBytes(lanes, b + i) : first_b);
        lanes.Store(adder.Activate(hn::DemoteTo(kNarrowI8, sums)), kNarrowI8, output + i);
      });
    } else {
      const Floats first_a = a_codec.Broadcast(a);
      const Floats first_b = b_codec.Broadcast(b);
      ForEachVector({0, count}, [&](size_t i, auto lanes) LCE_LAMBDA {
        const Floats from_a = a_moves ? a_codec.Load(lanes, a + i) : first_a;
        const Floats from_b = b_moves ? b_codec.Load(lanes, b + i) : first_b;
        codec.Store(Combine(kFunction, from_a, from_b), lanes, output + i);
      });
    }
    done += count;
    index[last] = 0;
    for (size_t axis = last; axis-- > 0 && ++index[axis] == axes.sizes[axis];) index[axis] = 0;
  }
}

template <BinaryFunction kFunction>
HWY_INLINE void CombineReals(const ArithmeticArgs& args, Range elements) {
  if (args.type == Type::kInt8) return CombineElements<kFunction, int8_t>(args, elements);
  CombineElements<kFunction, float>(args, elements);
}

void Arithmetic(const ArithmeticArgs& args, Range elements) {
  switch (args.function) {
    case BinaryFunction::kAdd:
      return CombineReals<BinaryFunction::kAdd>(args, elements);
    case BinaryFunction::kSub:
      return CombineReals<BinaryFunction::kSub>(args, elements);
    case BinaryFunction::kMul:
      return CombineReals<BinaryFunction::kMul>(args, elements);
    case BinaryFunction::kDiv:
      return CombineReals<BinaryFunction::kDiv>(args, elements);
    case BinaryFunction::kMaximum:
      return CombineReals<BinaryFunction::kMaximum>(args, elements);
    case BinaryFunction::kMinimum:
      return CombineReals<BinaryFunction::kMinimum>(args, elements);
    case BinaryFunction::kPrelu:
      return CombineReals<BinaryFunction::kPrelu>(args, elements);
    case BinaryFunction::kSquaredDifference:
      return CombineReals<BinaryFunction::kSquaredDifference>(args, elements);
    case BinaryFunction::kPow:
      return CombineElements<BinaryFunction::kPow, float>(args, elements);
    case BinaryFunction::kFloorDiv:
      return CombineElements<BinaryFunction::kFloorDiv, float>(args, elements);
    case BinaryFunction::kFloorMod:
      return CombineElements<BinaryFunction::kFloorMod, float>(args, elements);
  }
}

template <typename T>
HWY_NOINLINE void SoftmaxRows(const SoftmaxArgs& shared_args, Range rows) {
  const SoftmaxArgs args = shared_args;  // A copy that the stores below cannot alias.
  const Codec<T> input_codec(args.input.encoding);
  const Codec<T> codec(args.output.encoding);
  const T* input = static_cast<const T*>(args.input.data);
  T* output = static_cast<T*>(args.output.data);
  const Floats beta = hn::Set(kF32, args.beta);
  for (size_t row = rows.begin; row < rows.end; ++row) {
    const Range range = {row * args.depth, (row + 1) * args.depth};
    Floats largest = hn::Set(kF32, Bounds().low);
    ForEachVector(range, [&](size_t i, auto lanes) LCE_LAMBDA {
      largest = hn::Max(lanes.KeepOr(input_codec.Load(lanes, input + i), largest), largest);
    });
    largest = hn::MaxOfLanes(kF32, largest);
    const auto exponent = [&](size_t i, auto lanes) LCE_LAMBDA {
      return hn::Mul(hn::Sub(input_codec.Load(lanes, input + i), largest), beta);
    };
    Floats total = hn::Zero(kF32);
    ForEachVector(range, [&](size_t i, auto lanes) LCE_LAMBDA {
      const Floats weight = ExpOfNegative(exponent(i, lanes));
      if constexpr (std::is_same_v<T, float>) lanes.Store(weight, kF32, output + i);
      total = hn::Add(total, lanes.KeepOr(weight, hn::Zero(kF32)));
    });
    total = hn::SumOfLanes(kF32, total);
    total = args.logarithm ? Log(total) : Divide(hn::Set(kF32, 1), total);
    ForEachVector(range, [&](size_t i, auto lanes) LCE_LAMBDA {
      if (args.logarithm) return codec.Store(hn::Sub(exponent(i, lanes), total), lanes, output + i);
      // Bytes are too coarse to have kept the weights.
      const Floats weight = std::is_same_v<T, float> ? codec.Load(lanes, output + i)
                                                     : ExpOfNegative(exponent(i, lanes));
      codec.Store(hn::Mul(weight, total), lanes, output + i);
    });
  }
}

void Softmax(const SoftmaxArgs& args, Range rows) {
  (args.type == Type::kInt8 ? SoftmaxRows<int8_t> : SoftmaxRows<float>)(args, rows);
}
