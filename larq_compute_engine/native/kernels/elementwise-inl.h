// Activations, broadcast arithmetic and SOFTMAX. An output may be the memory of an input with the
// same shape. Included by all_kernels-inl.h.

HWY_INLINE Floats ScaleNegatives(Floats x, Floats slope) {
  return hn::IfThenElse(hn::Lt(x, hn::Zero(kF32)), hn::Mul(x, slope), x);
}

// Highway's Exp and Tanh are defined only for ordinary arguments.
HWY_INLINE Floats Exp(Floats x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kF32, Clamp({-128, 88})(x)));
}

HWY_INLINE Floats Tanh(Floats x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(kF32, Clamp({-16, 16})(x)));
}

HWY_INLINE Floats Sign(Floats x) {
  const Floats zero = hn::Zero(kF32);
  const Floats one = hn::Set(kF32, 1);
  return hn::Sub(hn::IfThenElseZero(hn::Gt(x, zero), one),
                 hn::IfThenElseZero(hn::Lt(x, zero), one));
}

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
  switch (args.kind) {
    case OpKind::kAbs:
      return map([](Floats x) LCE_LAMBDA { return hn::Abs(x); });
    case OpKind::kLeakyRelu:
      return map([&](Floats x) LCE_LAMBDA { return ScaleNegatives(x, slope); });
    case OpKind::kLogistic:
      return map([&](Floats x) LCE_LAMBDA { return Divide(one, hn::Add(one, Exp(hn::Neg(x)))); });
    case OpKind::kRound:
      return map([](Floats x) LCE_LAMBDA { return hn::Round(x); });
    case OpKind::kSign:
      return map([](Floats x) LCE_LAMBDA { return Sign(x); });
    case OpKind::kTanh:
      return map([](Floats x) LCE_LAMBDA { return Tanh(x); });
    default:
      return map(Clamp(args.bounds));
  }
}

template <OpKind kKind>
HWY_INLINE Floats Combine(Floats a, Floats b) {
  if constexpr (kKind == OpKind::kAdd) return hn::Add(a, b);
  if constexpr (kKind == OpKind::kSub) return hn::Sub(a, b);
  if constexpr (kKind == OpKind::kMul) return hn::Mul(a, b);
  if constexpr (kKind == OpKind::kDiv) return Divide(a, b);
  // Max and Min treat NaN differently on each CPU.
  if constexpr (kKind == OpKind::kMaximum) return hn::IfThenElse(hn::Lt(a, b), b, a);
  if constexpr (kKind == OpKind::kMinimum) return hn::IfThenElse(hn::Lt(b, a), b, a);
  return ScaleNegatives(a, b);
}

template <OpKind kKind>
HWY_NOINLINE void CombineElements(const ArithmeticArgs& args, Range elements) {
  const Clamp activate(args.activation);
  const size_t last = args.rank - 1;
  const bool a_moves = args.a_steps[last] != 0;
  const bool b_moves = args.b_steps[last] != 0;
  std::array<size_t, kMaxRank> index = {};
  for (size_t axis = args.rank, rest = elements.begin; axis-- > 0; rest /= args.sizes[axis]) {
    index[axis] = rest % args.sizes[axis];
  }
  for (size_t done = elements.begin; done < elements.end;) {
    const float* a = args.a;
    const float* b = args.b;
    for (size_t axis = 0; axis <= last; ++axis) {
      a += index[axis] * args.a_steps[axis];
      b += index[axis] * args.b_steps[axis];
    }
    float* output = args.output + done;
    const size_t count = std::min(args.sizes[last] - index[last], elements.end - done);
    ForEachVector({0, count}, [&](size_t i, auto lanes) LCE_LAMBDA {
      const Floats from_a = a_moves ? lanes.Load(kF32, a + i) : hn::Set(kF32, *a);
      const Floats from_b = b_moves ? lanes.Load(kF32, b + i) : hn::Set(kF32, *b);
      lanes.Store(activate(Combine<kKind>(from_a, from_b)), kF32, output + i);
    });
    done += count;
    index[last] = 0;
    for (size_t axis = last; axis-- > 0 && ++index[axis] == args.sizes[axis];) index[axis] = 0;
  }
}

void Arithmetic(const ArithmeticArgs& args, Range elements) {
  switch (args.kind) {
    case OpKind::kAdd:
      return CombineElements<OpKind::kAdd>(args, elements);
    case OpKind::kSub:
      return CombineElements<OpKind::kSub>(args, elements);
    case OpKind::kMul:
      return CombineElements<OpKind::kMul>(args, elements);
    case OpKind::kDiv:
      return CombineElements<OpKind::kDiv>(args, elements);
    case OpKind::kMaximum:
      return CombineElements<OpKind::kMaximum>(args, elements);
    case OpKind::kMinimum:
      return CombineElements<OpKind::kMinimum>(args, elements);
    default:
      return CombineElements<OpKind::kPrelu>(args, elements);
  }
}

void Softmax(const UnaryArgs& args, size_t depth, Range rows) {
  const Floats beta = hn::Set(kF32, args.coefficient);
  for (size_t row = rows.begin; row < rows.end; ++row) {
    const Range range = {row * depth, (row + 1) * depth};
    Floats largest = hn::Set(kF32, Bounds().low);
    ForEachVector(range, [&](size_t i, auto lanes) LCE_LAMBDA {
      largest = hn::Max(lanes.KeepOr(lanes.Load(kF32, args.input + i), largest), largest);
    });
    largest = hn::MaxOfLanes(kF32, largest);
    Floats total = hn::Zero(kF32);
    ForEachVector(range, [&](size_t i, auto lanes) LCE_LAMBDA {
      const Floats weight = Exp(hn::Mul(hn::Sub(lanes.Load(kF32, args.input + i), largest), beta));
      lanes.Store(weight, kF32, args.output + i);
      total = hn::Add(total, lanes.KeepOr(weight, hn::Zero(kF32)));
    });
    total = hn::SumOfLanes(kF32, total);
    Map(args.output, range, args.output, [&](Floats x) LCE_LAMBDA { return Divide(x, total); });
  }
}
