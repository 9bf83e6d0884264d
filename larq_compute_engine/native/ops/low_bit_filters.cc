// Packs the filters of a low-bit convolution for its kernel.
//
// The counter holds 64 filters to the same input words. With groups, those are the words that any
// of the 64 reads, and each filter has zeros for the other groups' channels. If its levels include
// no zero, each plane is stored twice, at half its weight, and the two cancel there.
#include <bitset>
#include <cstring>

#include "ops/low_bit.h"

namespace lce::low_bit {
namespace {

// Up to a word's worth of bits, from any position.
uint32_t ReadBits(const uint32_t* words, size_t first, size_t count) {
  const size_t shift = first % kBitsPerWord;
  uint64_t bits = words[first / kBitsPerWord];
  if (shift + count > kBitsPerWord) bits |= uint64_t{words[first / kBitsPerWord + 1]} << 32;
  return static_cast<uint32_t>(bits >> shift & ((uint64_t{1} << count) - 1));
}

void CopyBits(const uint32_t* from, size_t first, size_t count, uint32_t* to, size_t position) {
  if ((first | count | position) % kBitsPerWord == 0) {
    std::memcpy(to + position / kBitsPerWord, from + first / kBitsPerWord, count / 8);
    return;
  }
  for (size_t done = 0, piece = 0; done < count; done += piece) {
    const size_t shift = (position + done) % kBitsPerWord;
    piece = std::min(count - done, kBitsPerWord - shift);
    uint32_t& word = to[(position + done) / kBitsPerWord];
    word &= ~static_cast<uint32_t>(((uint64_t{1} << piece) - 1) << shift);
    word |= ReadBits(from, first + done, piece) << shift;
  }
}

int32_t HighestValue(const Planes& planes) {
  int32_t sum = 0;
  for (const int32_t weight : planes.weights) sum += weight;
  return sum;
}

class Packer {
 public:
  Packer(const Layout& layout, const KernelTable& kernels, MemoryPool& memory, LowBitConvArgs& args)
      : layout_(layout),
        kernels_(kernels),
        memory_(memory),
        args_(args),
        bits_(args.bits),
        planes_(layout.filter.planes),
        depth_(layout.channels_in / layout.groups),
        slabs_(CeilDiv(layout.channels, kSlabChannels)),
        taps_(layout.window.taps_y * layout.window.taps_x) {}

  void Pack() {
    args_.window = layout_.window;
    args_.channels = layout_.channels;
    bits_.input = layout_.input;
    args_.groups = layout_.input.count;
    args_.group_step = bits_.plane_words = PackedWords(layout_.channels_in);
    bits_.depthwise = depth_ == 1 && layout_.groups == layout_.channels;
    auto* offsets = memory_.Allocate<int32_t>(uint64_t{slabs_} * kSlabChannels);
    for (size_t c = 0; c < layout_.channels; ++c) {
      offsets[c] = layout_.offsets[c] + HighestValue(layout_.input) * SumOfUnmetTaps(c);
    }
    bits_.offsets = offsets;
    if (bits_.depthwise) return PackDepthwise(offsets);

    // A lone pixel would wait for eight bits of each weight.
    bits_.by_bytes = layout_.groups == 1 &&
                     layout_.input.count * planes_.count >= kernels_.int8.plane_pairs &&
                     layout_.window.output_height * layout_.window.output_width > 1;
    if (bits_.by_bytes) {
      PackBytes(offsets);
    } else {
      // The dot product if no bit differs.
      const auto most = static_cast<int32_t>(layout_.taps.size() * PackBlocks()) *
                        HighestValue(layout_.input) * HighestValue(planes_);
      for (size_t c = 0; c < layout_.channels; ++c) offsets[c] += most;
    }
    if (layout_.zero_padded && !layout_.taps.empty()) args_.tap_sums = SumTaps();
  }

 private:
  const uint32_t* Words(size_t plane, size_t channel) const {
    return layout_.filter.words[plane] + channel * layout_.filter.channel_words;
  }
  size_t FirstBit(size_t tap) const { return layout_.taps[tap] * layout_.filter.tap_bits; }
  size_t FirstInput(size_t channel) const {
    return channel / (layout_.channels / layout_.groups) * depth_;
  }
  Range Channels(size_t slab) const {
    return {slab * kSlabChannels, std::min(layout_.channels, (slab + 1) * kSlabChannels)};
  }

  void PackDepthwise(int32_t* offsets) {
    const int32_t padding = layout_.zero_padded ? 0 : HighestValue(layout_.input);
    bits_.top_value = static_cast<int16_t>(HighestValue(layout_.input) - padding);
    auto* filters = memory_.Allocate<int16_t>(uint64_t{slabs_} * taps_ * kSlabChannels);
    for (size_t c = 0; c < layout_.channels; ++c) {
      int16_t* to = filters + c / kSlabChannels * taps_ * kSlabChannels + c % kSlabChannels;
      for (size_t tap = 0; tap < layout_.taps.size(); ++tap) {
        const int32_t weight = SumOfTap(c, layout_.taps[tap]);
        to[tap * kSlabChannels] = static_cast<int16_t>(weight);
        offsets[c] += padding * weight;
      }
    }
    bits_.filters = reinterpret_cast<const uint8_t*>(filters);
  }

  void PackBytes(int32_t* offsets) {
    const Int8Kernels& int8 = kernels_.int8;
    const size_t width = kernels_.block_channels;
    const size_t bits = kBitsPerWord / int8.word_values;
    const size_t tap_words = bits_.plane_words * bits;
    args_.patch_words = taps_ * bits_.plane_words;
    const size_t words = taps_ * tap_words;
    auto* blocks = memory_.Allocate<uint32_t>(uint64_t{RoundUp(layout_.channels, width)} * words);
    for (size_t c = 0; c < layout_.channels; ++c) {
      uint32_t* block = blocks + (c - c % width) * words;
      for (size_t tap = 0; tap < layout_.taps.size(); ++tap) {
        offsets[c] += HighestValue(layout_.input) * SumOfTap(c, layout_.taps[tap]);
        for (size_t i = 0, word = tap * tap_words; i < depth_; i += int8.word_values, ++word) {
          const size_t count = std::min(int8.word_values, depth_ - i);
          block[WordPlace(word, c % width, width, int8.run_words)] =
              Weights(c, FirstBit(tap) + i, count, bits);
        }
      }
    }
    bits_.filters = reinterpret_cast<const uint8_t*>(blocks);
  }

  // A word of neighbouring weights, each times -2 and in so many bits.
  uint32_t Weights(size_t channel, size_t first, size_t count, size_t bits) const {
    std::array<uint32_t, kMaxPlanes> signs = {};
    for (size_t p = 0; p < planes_.count; ++p) signs[p] = ReadBits(Words(p, channel), first, count);
    uint32_t word = 0;
    for (size_t i = 0; i < count; ++i) {
      int32_t weight = -2 * HighestValue(planes_);
      for (size_t p = 0; p < kMaxPlanes; ++p)
        weight += 4 * planes_.weights[p] * (signs[p] >> i & 1);
      word |= (static_cast<uint32_t>(weight) & ((1u << bits) - 1)) << i * bits;
    }
    return word;
  }

  // All slabs read as many words. Returns whether any filter needs zeros.
  bool ChooseStretches() {
    auto* first_words = memory_.Allocate<size_t>(slabs_);
    for (size_t slab = 0; slab < slabs_; ++slab) {
      first_words[slab] = FirstInput(Channels(slab).begin) / kBitsPerWord;
      const size_t end = PackedWords(FirstInput(Channels(slab).end - 1) + depth_);
      args_.group_words = std::max(args_.group_words, end - first_words[slab]);
    }
    for (size_t slab = 0; slab < slabs_; ++slab) {
      first_words[slab] = std::min(first_words[slab], bits_.plane_words - args_.group_words);
    }
    bits_.first_words = first_words;
    args_.patch_words = taps_ * args_.group_words;
    return layout_.groups > 1 && args_.group_words * kBitsPerWord != depth_;
  }

  // Returns how many bits of a tap are counted.
  size_t PackBlocks() {
    bits_.filter_planes = planes_.count;
    for (size_t p = 0; p < planes_.count && !layout_.taps.empty(); ++p) {
      bits_.filter_factors[p] = 2 * planes_.weights[p];
    }
    const bool needs_zeros = ChooseStretches();
    const int32_t highest = HighestValue(planes_);
    // The planes that have -1 where a filter has no weight.
    uint32_t background = needs_zeros && highest % 2 == 0 ? planes_.Code(highest / 2) : 0;
    if (needs_zeros && highest % 2 == 1) {
      background = (1u << planes_.count) - 1;
      bits_.filter_planes *= 2;
      for (size_t p = 0; p < planes_.count; ++p) {
        bits_.filter_factors[planes_.count + p] = bits_.filter_factors[p] /= 2;
      }
    }

    const size_t block_bytes = kernels_.counting.filter_block_bytes(args_);
    auto* block = memory_.Allocate<uint8_t>(uint64_t{slabs_} * bits_.filter_planes * block_bytes);
    bits_.filters = block;
    std::vector<uint32_t> rows(kSlabChannels * args_.patch_words);
    for (size_t slab = 0; slab < slabs_; ++slab) {
      const Range channels = Channels(slab);
      for (size_t f = 0; f < bits_.filter_planes; ++f, block += block_bytes) {
        std::fill(rows.begin(), rows.end(), -(background >> f & 1));
        for (size_t c = channels.begin; c < channels.end; ++c) {
          uint32_t* row = rows.data() + (c - channels.begin) * args_.patch_words;
          const size_t position = FirstInput(c) - bits_.first_words[slab] * kBitsPerWord;
          for (size_t tap = 0; tap < layout_.taps.size(); ++tap) {
            CopyBits(Words(f % planes_.count, c), FirstBit(tap), depth_,
                     row + tap * args_.group_words, position);
          }
        }
        kernels_.counting.pack_filter_block(args_, rows.data(), channels.size(), block);
      }
    }
    return needs_zeros ? args_.group_words * kBitsPerWord : depth_;
  }

  int32_t SumOfUnmetTaps(size_t channel) const {
    if (layout_.padding_taps == 0) return 0;
    int32_t sum = 0;
    for (size_t tap = 0; tap < layout_.padding_taps; ++tap) sum += SumOfTap(channel, tap);
    for (const size_t tap : layout_.taps) sum -= SumOfTap(channel, tap);
    return sum;
  }

  // `tap` is the filter's, not the window's.
  int32_t SumOfTap(size_t channel, size_t tap) const {
    const size_t first = tap * layout_.filter.tap_bits;
    int32_t sum = 0;
    for (size_t p = 0; p < planes_.count; ++p) {
      size_t negative = 0;
      for (size_t i = 0; i < depth_; i += kBitsPerWord) {
        const size_t count = std::min<size_t>(kBitsPerWord, depth_ - i);
        negative += std::bitset<32>(ReadBits(Words(p, channel), first + i, count)).count();
      }
      sum +=
          planes_.weights[p] * (static_cast<int32_t>(depth_) - 2 * static_cast<int32_t>(negative));
    }
    return sum;
  }

  const int32_t* SumTaps() {
    const size_t columns = layout_.window.taps_x;
    const size_t row_step = (columns + 1) * kSlabChannels;
    const size_t slab_step = (layout_.window.taps_y + 1) * row_step;
    auto* sums = memory_.Allocate<int32_t>(uint64_t{slabs_} * slab_step);
    for (size_t c = 0; c < layout_.channels; ++c) {
      int32_t* table = sums + c / kSlabChannels * slab_step + c % kSlabChannels;
      for (size_t y = 0; y < layout_.window.taps_y; ++y, table += row_step) {
        int32_t row_sum = 0;
        for (size_t x = 0; x < columns; ++x) {
          row_sum -= HighestValue(layout_.input) * SumOfTap(c, layout_.taps[y * columns + x]);
          table[row_step + (x + 1) * kSlabChannels] = table[(x + 1) * kSlabChannels] + row_sum;
        }
      }
    }
    return sums;
  }

  const Layout& layout_;
  const KernelTable& kernels_;
  MemoryPool& memory_;
  LowBitConvArgs& args_;
  BitPlaneArgs& bits_;
  const Planes& planes_;
  size_t depth_;
  size_t slabs_;
  size_t taps_;
};

}  // namespace

void PackLayout(const Layout& layout, const KernelTable& kernels, MemoryPool& memory,
                LowBitConvArgs& args) {
  Packer(layout, kernels, memory, args).Pack();
}

}  // namespace lce::low_bit
