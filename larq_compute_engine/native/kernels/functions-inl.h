// The mathematical functions, on vectors, for any argument. Included by all_kernels-inl.h.

HWY_INLINE Floats ScaleNegatives(Floats x, Floats slope) {
  return hn::IfThenElse(hn::Lt(x, hn::Zero(kF32)), hn::Mul(x, slope), x);
}

// Highway's functions are defined only for ordinary arguments.
HWY_INLINE Floats Exp(Floats x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kF32, Clamp({-128, 104})(x)));
}

// For arguments of at most 0, which need half of the work. It gives 0 in place of a subnormal.
HWY_INLINE Floats ExpOfNegative(Floats x) {
  // Adding this rounds to a whole number, and leaves that number's float exponent in the low bits.
  const Floats magic = hn::Set(kF32, 12582912.0f + 127);
  const Floats shifted = hn::MulAdd(x, hn::Set(kF32, 1.44269504f), magic);
  const Floats twos = hn::Sub(shifted, magic);
  // The logarithm of 2 is in two parts, and the first is short enough for an exact product.
  const Floats rest = hn::NegMulAdd(twos, hn::Set(kF32, 1.42860682e-6f),
                                    hn::NegMulAdd(twos, hn::Set(kF32, 0.693145752f), x));
  Floats sum = hn::Set(kF32, 1.0f / 5040);
  LCE_UNROLL for (const float factorial : {720.0f, 120.0f, 24.0f, 6.0f, 2.0f, 1.0f, 1.0f}) {
    sum = hn::MulAdd(sum, rest, hn::Set(kF32, 1 / factorial));
  }
  const Floats power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(kF32, -87.33f)), hn::Mul(sum, power));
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

// For what is too rare to be worth a vector form.
template <class Function>
HWY_INLINE Floats ByLane(Floats a, Floats b, const Function& function) {
  float lanes[2][kLanes];
  hn::StoreU(a, kF32, lanes[0]);
  hn::StoreU(b, kF32, lanes[1]);
  for (size_t i = 0; i < kLanes; ++i) lanes[0][i] = function(lanes[0][i], lanes[1][i]);
  return hn::LoadU(kF32, lanes[0]);
}

HWY_INLINE Floats SquareRoot(Floats x) {
#if HWY_ARCH_ARM_V7  // There, hn::Sqrt is only an estimate.
  return ByLane(x, x, [](float value, float) { return std::sqrt(value); });
#else
  return hn::Sqrt(x);
#endif
}

HWY_INLINE Floats Log(Floats x) {
  const Floats zero = hn::Zero(kF32);
  const Floats infinity = hn::Set(kF32, Bounds().high);
  const Floats other = hn::IfThenElse(hn::Eq(x, zero), hn::Neg(infinity),
                                      hn::IfThenElse(hn::Lt(x, zero), hn::NaN(kF32), x));
  const auto ordinary = hn::And(hn::Gt(x, zero), hn::Lt(x, infinity));
  return hn::IfThenElse(ordinary, hn::Log(kF32, hn::IfThenElse(ordinary, x, hn::Set(kF32, 1))),
                        other);
}

HWY_INLINE Floats Logistic(Floats x) {
  const Floats one = hn::Set(kF32, 1);
  return Divide(one, hn::Add(one, Exp(hn::Neg(x))));
}

HWY_INLINE Floats Elu(Floats x) {
  const auto negative = hn::Lt(x, hn::Zero(kF32));
  return hn::IfThenElse(
      negative, hn::Expm1(kF32, hn::IfThenElseZero(negative, hn::Max(x, hn::Set(kF32, -32)))), x);
}

// The normal distribution's tail is formula 7.1.26 of Abramowitz and Stegun, right to 1e-7.
HWY_INLINE Floats Gelu(Floats x) {
  const Floats one = hn::Set(kF32, 1);
  const Floats z = hn::Mul(hn::Abs(x), hn::Set(kF32, 0.70710678f));
  const Floats t = Divide(one, hn::MulAdd(z, hn::Set(kF32, 0.3275911f), one));
  Floats sum = hn::Zero(kF32);
  LCE_UNROLL for (const float term :
                  {1.061405429f, -1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f}) {
    sum = hn::MulAdd(sum, t, hn::Set(kF32, term / 2));
  }
  const Floats tail = hn::Mul(hn::Mul(sum, t), Exp(hn::Neg(hn::Mul(z, z))));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, hn::Zero(kF32)), tail, hn::Sub(one, tail)));
}

// (1 + tanh(u)) / 2 is the logistic function of 2u.
HWY_INLINE Floats GeluByTanh(Floats x) {
  constexpr float kSlope = 1.5957691216f;  // sqrt(8 / pi)
  const Floats slope =
      hn::MulAdd(hn::Mul(x, x), hn::Set(kF32, 0.044715f * kSlope), hn::Set(kF32, kSlope));
  return hn::Mul(x, Logistic(hn::Mul(x, slope)));
}

HWY_INLINE Floats HardSwish(Floats x) {
  const Floats gate = Clamp({0, 6})(hn::Add(x, hn::Set(kF32, 3)));
  return hn::Mul(x, hn::Mul(gate, hn::Set(kF32, 1.0f / 6)));
}
