// Vector types and helpers that all kernels use. Included by all_kernels-inl.h.

constexpr hn::ScalableTag<float> kF32;
constexpr hn::ScalableTag<int32_t> kI32;
constexpr hn::ScalableTag<uint32_t> kU32;
constexpr hn::Rebind<int8_t, decltype(kF32)> kNarrowI8;  // As many lanes as kF32.
constexpr hn::ScalableTag<int8_t> kI8;
constexpr size_t kByteLanes = hn::MaxLanes(kI8);
using Floats = hn::Vec<decltype(kF32)>;
using Ints = hn::Vec<decltype(kI32)>;
using Bytes = hn::Vec<decltype(kI8)>;
using Words = hn::Vec<decltype(kU32)>;
using Mask = hn::Mask<decltype(kI32)>;
constexpr size_t kLanes = hn::MaxLanes(kF32);

// Register tiles are arrays of vectors, which stay in registers only if their loops are unrolled.
#ifndef LCE_UNROLL  // Sanitized builds empty it, and compile several times sooner.
#define LCE_UNROLL _Pragma("GCC unroll 16")
#endif
#define LCE_LAMBDA HWY_ATTR __attribute__((always_inline))

// Holds a vector in a register at this point. Left to themselves, compilers reorder the counters'
// loops until they run out of registers.
template <class V>
HWY_INLINE void Pin(V& v) {
  auto raw = v.raw;  // GCC leaves an array in memory if one of its elements is an operand.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  __asm__ volatile("" : "+v"(raw));
#elif HWY_TARGET_IS_NEON
  __asm__ volatile("" : "+w"(raw));
#endif
  v.raw = raw;
}

// As a float on x86, where GCC would take an integer through a scalar register.
HWY_INLINE Words BroadcastWord(const void* word) {
  std::conditional_t<HWY_ARCH_X86, float, uint32_t> bits;
  std::memcpy(&bits, word, sizeof bits);
  return hn::BitCast(kU32, hn::Set(hn::ScalableTag<decltype(bits)>(), bits));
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
  // Where a whole vector with these lanes can be read: in place, or in the copy.
  template <class D, typename T>
  HWY_INLINE const T* Padded(D /*d*/, const T* from, T* /*copy*/) const {
    return from;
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
  template <class D, typename T>
  HWY_INLINE const T* Padded(D d, const T* from, T* copy) const {
    hn::StoreU(Load(d, from), d, copy);
    return copy;
  }
  HWY_INLINE Floats KeepOr(Floats v, Floats other) const {
    return hn::IfThenElse(hn::FirstN(kF32, lanes), v, other);
  }
};

// Calls body(index, Whole or Part) for each vector of the range.
template <size_t kWidth = kLanes, class Body>
HWY_INLINE void ForEachVector(Range range, const Body& body) {
  size_t i = range.begin;
  for (; i + kWidth <= range.end; i += kWidth) body(i, Whole());
  if (i < range.end) body(i, Part{range.end - i});
}

template <typename T>
HWY_INLINE void Prefetch(const T* start, size_t count) {
  LCE_UNROLL for (size_t i = 0; i < count; i += 64 / sizeof(T)) __builtin_prefetch(start + i);
}

// Clamps to an interval, and lets NaN through as the reference does.
class Clamp {
 public:
  HWY_INLINE explicit Clamp(Bounds bounds)
      : low_(hn::Set(kF32, bounds.low)), high_(hn::Set(kF32, bounds.high)) {}

  HWY_INLINE Floats operator()(Floats v) const {
#if HWY_ARCH_X86
    return hn::Min(high_, hn::Max(low_, v));  // With a NaN, these give the second operand.
#elif HWY_TARGET_IS_NEON && HWY_ARCH_ARM_A64
    return Floats(vminq_f32(high_.raw, vmaxq_f32(low_.raw, v.raw)));  // Highway's drop a NaN.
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

template <class Lanes>
HWY_INLINE Ints LoadBytes(Lanes lanes, const int8_t* from) {
  return hn::PromoteTo(kI32, lanes.Load(kNarrowI8, from));
}

// The values must be within int8.
template <class Lanes>
HWY_INLINE void StoreBytes(Ints v, Lanes lanes, int8_t* to) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  constexpr hn::RebindToUnsigned<decltype(kNarrowI8)> d;
  lanes.Store(hn::BitCast(kNarrowI8, hn::TruncateTo(d, hn::BitCast(kU32, v))), kNarrowI8, to);
#else
  lanes.Store(hn::DemoteTo(kNarrowI8, v), kNarrowI8, to);
#endif
}

// Makes a vector of bytes from the vectors ints(lane), each of which starts at that lane. It takes
// a third of the instructions that narrowing them one by one would.
template <class Source>
HWY_INLINE Bytes SaturateToBytes(const Source& ints) {
#if HWY_TARGET == HWY_SCALAR
  return hn::DemoteTo(kI8, ints(0));
#else
  constexpr hn::ScalableTag<int16_t> d;
  const auto half = [&](size_t lane) LCE_LAMBDA {
    const Ints first = ints(lane);
    return hn::ReorderDemote2To(d, first, ints(lane + kLanes));
  };
  const auto low = half(0);
  const Bytes bytes = hn::ReorderDemote2To(kI8, low, half(2 * kLanes));
  if constexpr (kByteLanes == 16) return bytes;
  // Wider vectors narrow each 16 bytes apart, so their words need sorting.
  int32_t order[kLanes];
  constexpr size_t kBlocks = kByteLanes / 16;
  LCE_UNROLL for (size_t i = 0; i < kLanes; ++i) order[i] = i % kBlocks * 4 + i / kBlocks;
  return hn::BitCast(
      kI8, hn::TableLookupLanes(hn::BitCast(kI32, bytes), hn::SetTableIndices(kI32, order)));
#endif
}

// Rounds a number under 2^22, with ties to even, and adds an integer.
HWY_INLINE Ints RoundHalfEven(Floats v, Ints offset) {
  // Floats near this number are whole, so adding it rounds, and leaves the integer in the bits.
  const Floats magic = hn::Set(kF32, 12582912.0f);
  return hn::Add(hn::BitCast(kI32, hn::Add(v, magic)), hn::Sub(offset, hn::BitCast(kI32, magic)));
}

// A tie's last bit is 0. Setting it moves the tie away from zero, and takes no other number past
// one.
HWY_INLINE Ints RoundHalfAway(Floats v, int32_t offset = 0) {
  return RoundHalfEven(hn::Or(v, hn::BitCast(kF32, hn::Set(kI32, 1))), hn::Set(kI32, offset));
}

// RoundToInt8 of model/encoding.h, on vectors.
HWY_INLINE Ints RoundWithinInt8(Floats steps, int32_t zero_point) {
  const auto zero = static_cast<float>(zero_point);
  return RoundHalfAway(
      Clamp({INT8_MIN - zero, INT8_MAX - zero})(hn::IfThenZeroElse(hn::IsNaN(steps), steps)),
      zero_point);
}

// Int8Sum of model/encoding.h, on vectors.
class Int8Adder {
 public:
  HWY_INLINE explicit Int8Adder(const Int8Sum& sum)
      : a_multiplier_(hn::Set(kI32, sum.a_multiplier)),
        b_multiplier_(hn::Set(kI32, sum.b_multiplier)),
        offset_(hn::Set(kI32, sum.offset)),
        shift_(sum.shift),
        lowest_(sum.lowest),
        highest_(sum.highest) {}

  // The sums may be beyond int8.
  HWY_INLINE Ints Add(Ints a, Ints b) const {
    return hn::ShiftRightSame(hn::MulAdd(a, a_multiplier_, hn::MulAdd(b, b_multiplier_, offset_)),
                              shift_);
  }
  template <class V>
  HWY_INLINE V Activate(V sums) const {
    constexpr hn::DFromV<V> d;
    return hn::Min(hn::Max(sums, hn::Set(d, lowest_)), hn::Set(d, highest_));
  }

 private:
  Ints a_multiplier_;
  Ints b_multiplier_;
  Ints offset_;
  int shift_;
  int8_t lowest_;
  int8_t highest_;
};

// Moves real numbers between vectors and a tensor of T, as Operand::Real and SetReal do. Storing
// applies the activation.
template <typename T>
class Codec;

template <>
class Codec<float> {
 public:
  HWY_INLINE explicit Codec(const Encoding& /*unused*/, Bounds activation = {})
      : activate_(activation) {}

  HWY_INLINE Floats Broadcast(const float* from) const { return hn::Set(kF32, *from); }
  template <class Lanes>
  HWY_INLINE Floats Load(Lanes lanes, const float* from) const {
    return lanes.Load(kF32, from);
  }
  template <class Lanes>
  HWY_INLINE void Store(Floats v, Lanes lanes, float* to) const {
    lanes.Store(activate_(v), kF32, to);
  }

 private:
  Clamp activate_;
};

template <>
class Codec<int8_t> {
 public:
  HWY_INLINE explicit Codec(const Encoding& encoding, Bounds activation = {})
      : scale_(hn::Set(kF32, encoding.scale)),
        inverse_scale_(hn::Set(kF32, encoding.inverse_scale)),
        zero_point_(hn::Set(kI32, encoding.zero_point)),
        low_(Steps(encoding, activation.low)),
        high_(Steps(encoding, activation.high)) {}

  HWY_INLINE Floats Decode(Ints stored) const {
    return hn::Mul(hn::ConvertTo(kF32, hn::Sub(stored, zero_point_)), scale_);
  }
  HWY_INLINE Floats Decode(Floats stored) const {
    return hn::Mul(hn::Sub(stored, hn::ConvertTo(kF32, zero_point_)), scale_);
  }
  HWY_INLINE Ints Encode(Floats v) const { return EncodeSteps(hn::Mul(v, inverse_scale_)); }
  HWY_INLINE Ints EncodeSteps(Floats steps) const {
#if HWY_ARCH_X86
    steps = hn::Min(hn::Max(steps, low_), high_);  // With a NaN, these give the second operand.
#else
    steps = hn::Min(hn::IfThenElse(hn::Gt(steps, low_), steps, low_), high_);
#endif
    return RoundHalfEven(steps, zero_point_);
  }

  HWY_INLINE Floats Broadcast(const int8_t* from) const { return Decode(hn::Set(kI32, *from)); }
  template <class Lanes>
  HWY_INLINE Floats Load(Lanes lanes, const int8_t* from) const {
    return Decode(LoadBytes(lanes, from));
  }
  template <class Lanes>
  HWY_INLINE void Store(Floats v, Lanes lanes, int8_t* to) const {
    StoreBytes(Encode(v), lanes, to);
  }

 private:
  HWY_INLINE static Floats Steps(const Encoding& encoding, float bound) {
    const auto zero_point = static_cast<float>(encoding.zero_point);
    return hn::Set(kF32, std::clamp(bound * encoding.inverse_scale, INT8_MIN - zero_point,
                                    INT8_MAX - zero_point));
  }

  Floats scale_;
  Floats inverse_scale_;
  Ints zero_point_;
  Floats low_;
  Floats high_;
};

HWY_INLINE Mask IsNegative(Floats v) {
#if HWY_ARCH_ARM_V7
  // 32-bit NEON takes subnormals for zero, so look for the bits between -0 and the NaNs.
  const Words above_zero = hn::Sub(hn::BitCast(kU32, v), hn::Set(kU32, 0x80000001));
  return hn::RebindMask(kI32, hn::Lt(above_zero, hn::Set(kU32, 0x7f800000)));
#else
  return hn::RebindMask(kI32, hn::Lt(v, hn::Zero(kF32)));
#endif
}

HWY_INLINE uint64_t NegativeLanes(Floats v) { return hn::BitsFromMask(kI32, IsNegative(v)); }

// Writes the low `count` bits, 1 to 64, as whole words whose spare bits are 0.
HWY_INLINE void StoreBits(uint64_t bits, size_t count, uint32_t* words) {
  bits &= ~uint64_t{0} >> (64 - count);
  words[0] = static_cast<uint32_t>(bits);
  if (count > kBitsPerWord) words[1] = static_cast<uint32_t>(bits >> kBitsPerWord);
}
