// Top-k and top-p sampling without sorting the vocabulary.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/kernels.h"

namespace rlvr {

// Tokens from the likeliest down. They are counted into bins by the leading bits of their probability, and only a
// bin in which a question falls is ever sorted.
class Ranking {
 public:
  // A token, with the mass of itself and all that are likelier.
  struct Place {
    Index token;
    double mass;
  };

  explicit Ranking(const std::vector<float>& probabilities) : p_(probabilities) {
    for (const float p : p_) {
      Bin& bin = bins_[binOf(p)];
      bin.count++;
      bin.mass += p;
    }
  }

  // The first place at which the mass passes `mass` or the count reaches `count`, or else the last.
  Place find(double mass, Index count) const {
    int index = kBins - 1;
    Bin before;
    for (; index > 0; index--) {
      const Bin through{before.count + bins_[index].count, before.mass + bins_[index].mass};
      if (through.mass > mass || through.count >= std::min(count, Index(p_.size()))) break;
      before = through;
    }
    std::vector<Index> members;
    for (Index token = 0; token < Index(p_.size()); token++) {
      if (binOf(p_[token]) == index) members.push_back(token);
    }
    std::stable_sort(members.begin(), members.end(), [&](Index a, Index b) { return p_[a] > p_[b]; });
    Place place{0, before.mass};
    for (const Index token : members) {
      place = {token, place.mass + p_[token]};
      if (place.mass > mass || ++before.count >= count) break;
    }
    return place;
  }

 private:
  struct Bin {
    Index count = 0;
    double mass = 0;
  };
  static constexpr int kBins = 2048;
  // Sixteen bins for each power of two. The mask keeps a NaN within the table.
  static int binOf(float p) { return int(std::bit_cast<uint32_t>(p) >> 19) & (kBins - 1); }

  const std::vector<float>& p_;
  Bin bins_[kBins];
};

// By inverse CDF among at most `topK` of the likeliest tokens, and of those the fewest that hold `topP` of the mass.
inline Index drawLikeliest(const std::vector<float>& probabilities, Index topK, double topP, double uniform) {
  const Ranking ranking(probabilities);
  const Index count = topK > 0 ? topK : Index(probabilities.size());
  const double whole = topK > 0 ? ranking.find(2, count).mass : 1;
  const double kept = topP < 1 ? ranking.find(topP * whole, count).mass : whole;
  return ranking.find(uniform * kept, count).token;
}

}  // namespace rlvr
