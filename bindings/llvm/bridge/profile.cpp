// What LLVM's profile, from -fprofile-use or -fprofile-sample-use, says of a loop.
#include "bridge.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/IR/CFG.h"

using namespace llvm;

// As `LoopCounts` in profile.rs.
struct LoryLoopCounts {
  uint64_t Iterations, Entries;
  bool IsHot, IsCold;
};

// False without a profile.
extern "C" bool lory_loop_counts(const LoryHost *Host, const BasicBlock *Header, LoryLoopCounts *Out) {
  if (!Host->F->hasProfileData())
    return false;
  ProfileSummaryInfo Summary(*Host->F->getParent());
  const BlockFrequencyInfo &Frequencies = Host->get<BlockFrequencyAnalysis>();
  const BranchProbabilityInfo &Branches = Host->get<BranchProbabilityAnalysis>();
  const Loop *L = Host->get<LoopAnalysis>().getLoopFor(Header);
  auto Count = [&](const BasicBlock *Block) { return Frequencies.getBlockProfileCount(Block).value_or(0); };
  uint64_t Iterations = Count(Header), Entries = 0;
  for (const BasicBlock *From : predecessors(Header))
    if (!L->contains(From))
      Entries += Branches.getEdgeProbability(From, Header).scale(Count(From));
  // Sampling misses code that does run.
  bool IsCold = Summary.hasInstrumentationProfile() && Summary.isColdCount(Iterations);
  *Out = {Iterations, Entries, Summary.isHotCount(Iterations), IsCold};
  return Summary.hasProfileSummary();
}
