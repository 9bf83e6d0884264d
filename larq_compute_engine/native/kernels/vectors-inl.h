// Vector types and helpers that all kernels use. Included by all_kernels-inl.h.

constexpr hn::ScalableTag<float> kF32;
constexpr hn::ScalableTag<int32_t> kI32;
constexpr hn::ScalableTag<uint32_t> kU32;
constexpr hn::Rebind<int8_t, decltype(kF32)> kNarrowI8;  // As many lanes as kF32.
using Floats = hn::Vec<decltype(kF32)>;
using Ints = hn::Vec<decltype(kI32)>;
using Words = hn::Vec<decltype(kU32)>;
constexpr size_t kLanes = hn::MaxLanes(kF32);

// Register tiles are arrays of vectors, which stay in registers only if their loops are unrolled.
#ifndef LCE_UNROLL  // Sanitized builds empty it, and compile several times sooner.
#define LCE_UNROLL _Pragma("GCC unroll 16")
#endif
#define LCE_LAMBDA HWY_ATTR __attribute__((always_inline))

// Holds a vector in a register at this point. Left to themselves, compilers reorder the counters'
// loops until they run out of registers.
template <class V>
HWY_INLINE void Pin([[maybe_unused]] V& v) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3_DL
  __asm__ volatile("" : "+v"(v.raw));
#elif HWY_TARGET_IS_NEON
  __asm__ volatile("" : "+w"(v.raw));
#endif
}

// A loop body takes one of these two, and so serves both whole vectors and the ragged end.
struct Whole {
  template <class D>
  HWY_INLINE hn::Vec<D> Load(D d, const hn::TFromD<D>* from) const {
    return hn::LoadU(d, from);
  }
  template <class D>
  HWY_INLINE void Store(hn::Vec<D> v, D d, hn::TFromD<D>* to) const {
    hn::StoreU(v, d, to);
  }
  HWY_INLINE Floats KeepOr(Floats v, Floats /*other*/) const { return v; }
};

struct Part {
  size_t lanes;

  template <class D>
  HWY_INLINE hn::Vec<D> Load(D d, const hn::TFromD<D>* from) const {
    return hn::LoadN(d, from, lanes);
  }
  template <class D>
  HWY_INLINE void Store(hn::Vec<D> v, D d, hn::TFromD<D>* to) const {
    hn::StoreN(v, d, to, lanes);
  }
  HWY_INLINE Floats KeepOr(Floats v, Floats other) const {
    return hn::IfThenElse(hn::FirstN(kF32, lanes), v, other);
  }
};

// Calls body(index, Whole or Part) for each vector of the range.
template <class Body>
HWY_INLINE void ForEachVector(Range range, const Body& body) {
  size_t i = range.begin;
  for (; i + kLanes <= range.end; i += kLanes) body(i, Whole());
  if (i < range.end) body(i, Part{range.end - i});
}

HWY_INLINE void Prefetch(const float* start, size_t count) {
  LCE_UNROLL for (size_t i = 0; i < count; i += 64 / sizeof(float)) __builtin_prefetch(start + i);
}

// Clamps to an interval, and lets NaN through as the reference does.
class Clamp {
 public:
  HWY_INLINE explicit Clamp(Bounds bounds)
      : low_(hn::Set(kF32, bounds.low)), high_(hn::Set(kF32, bounds.high)) {}

  HWY_INLINE Floats operator()(Floats v) const {
#if HWY_ARCH_X86
    return hn::Min(high_, hn::Max(low_, v));  // With a NaN, these give the second operand.
#else
    return hn::IfThenElse(hn::Lt(v, low_), low_, hn::IfThenElse(hn::Gt(v, high_), high_, v));
#endif
  }

 private:
  Floats low_;
  Floats high_;
};

// A correctly rounded quotient. hn::Div is only an estimate on 32-bit NEON.
template <class V>
HWY_INLINE V Divide(V dividend, V divisor) {
#if HWY_ARCH_ARM_V7
  constexpr hn::DFromV<V> d;
  float lanes[2][kLanes];
  hn::StoreU(dividend, d, lanes[0]);
  hn::StoreU(divisor, d, lanes[1]);
  for (size_t i = 0; i < hn::MaxLanes(d); ++i) lanes[0][i] /= lanes[1][i];
  return hn::LoadU(d, lanes[0]);
#else
  return hn::Div(dividend, divisor);
#endif
}

// RoundToInt8 of model/encoding.h, on vectors.
HWY_INLINE hn::Vec<decltype(kNarrowI8)> RoundToInt8(Floats steps, int32_t zero_point) {
  const Floats bounded = Clamp({-512, 512})(hn::IfThenZeroElse(hn::IsNaN(steps), steps));
  // Adding exactly one half would round the float just below 0.5 up.
  const Floats almost_half = hn::CopySign(hn::Set(kF32, 0.49999997f), bounded);
  const Ints rounded = hn::ConvertTo(kI32, hn::Add(bounded, almost_half));
  return hn::DemoteTo(kNarrowI8, hn::Add(rounded, hn::Set(kI32, zero_point)));
}

HWY_INLINE uint64_t NegativeLanes(Floats v) {
#if HWY_ARCH_ARM_V7
  // 32-bit NEON takes subnormals for zero, so look for the bits between -0 and the NaNs.
  const Words above_zero = hn::Sub(hn::BitCast(kU32, v), hn::Set(kU32, 0x80000001));
  return hn::BitsFromMask(kU32, hn::Lt(above_zero, hn::Set(kU32, 0x7f800000)));
#else
  return hn::BitsFromMask(kF32, hn::Lt(v, hn::Zero(kF32)));
#endif
}

// Writes the low `count` bits, 1 to 64, as whole words whose spare bits are 0.
HWY_INLINE void StoreBits(uint64_t bits, size_t count, uint32_t* words) {
  bits &= ~uint64_t{0} >> (64 - count);
  words[0] = static_cast<uint32_t>(bits);
  if (count > kBitsPerWord) words[1] = static_cast<uint32_t>(bits >> kBitsPerWord);
}
