// Leads a loop's entry through new code, which runs some of its iterations and hands the rest back.
#include "bridge.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

// As `RawDetour` in detour.rs. Blocks starts with the header. Values are the header's phis and the results.
struct LoryDetour {
  BasicBlock **Blocks;
  size_t BlockCount;
  Value **Values;
  AllocaInst **Slots;
  size_t StateCount, ValueCount;
  BasicBlock *Latch, *Start, *Resume, *Finish, *BeforeIteration, *AfterIteration;
};

namespace {

class Linker {
  const LoryDetour &Detour;
  ArrayRef<BasicBlock *> Blocks;
  BasicBlock *Header;
  SmallPtrSet<const BasicBlock *, 16> Inside;
  DenseMap<const Value *, AllocaInst *> States, Results;

  bool isInside(const Value *V) const {
    const auto *I = dyn_cast<Instruction>(V);
    return I && Inside.contains(I->getParent());
  }

  // The uses after the loop are reached from the new code too, so they read a slot. SROA makes phis of it.
  void passThroughSlot(Instruction &I) {
    SmallVector<Use *> Later;
    for (Use &U : I.uses()) {
      auto *User = cast<Instruction>(U.getUser());
      auto *Phi = dyn_cast<PHINode>(User);
      if (!Inside.contains(Phi ? Phi->getIncomingBlock(U) : User->getParent()))
        Later.push_back(&U);
    }
    if (Later.empty())
      return;
    AllocaInst *&Slot = Results[&I];
    if (!Slot)
      Slot = IRBuilder<>(&*I.getFunction()->getEntryBlock().begin()).CreateAlloca(I.getType());
    DenseMap<Instruction *, Value *> Loads;
    for (Use *U : Later) {
      auto *Before = cast<Instruction>(U->getUser());
      if (auto *Phi = dyn_cast<PHINode>(Before))
        Before = Phi->getIncomingBlock(*U)->getTerminator();
      Value *&Load = Loads[Before];
      if (!Load)
        Load = IRBuilder<>(Before).CreateLoad(I.getType(), Slot);
      U->set(Load);
    }
    IRBuilder<>(I.getParent()->getTerminator()).CreateStore(&I, Slot);
  }

  void enter() {
    SmallSetVector<BasicBlock *, 2> Entries;
    for (BasicBlock *From : predecessors(Header))
      if (!Inside.contains(From))
        Entries.insert(From);
    BasicBlock *Preheader = SplitBlockPredecessors(Header, Entries.getArrayRef(), ".lory");
    IRBuilder<> Before(Preheader->getTerminator()), Resuming(Detour.Resume);
    for (PHINode &Phi : Header->phis()) {
      int Index = Phi.getBasicBlockIndex(Preheader);
      Before.CreateStore(Phi.getIncomingValue(Index), States.at(&Phi));
      Phi.setIncomingValue(Index, Resuming.CreateLoad(Phi.getType(), States.at(&Phi)));
      Phi.setIncomingBlock(Index, Detour.Resume);
    }
    Preheader->getTerminator()->setSuccessor(0, Detour.Start);
    Resuming.CreateBr(Header);
  }

  void finish() {
    BasicBlock *Exit = *find_if(successors(Detour.Latch), [&](BasicBlock *To) { return To != Header; });
    IRBuilder<> Builder(Detour.Finish);
    for (PHINode &Phi : Exit->phis()) {
      Value *Last = Phi.getIncomingValueForBlock(Detour.Latch);
      // One without a slot is the load that an earlier detour has put in place of a value of its own loop.
      if (AllocaInst *Slot = Results.lookup(Last))
        Last = Builder.CreateLoad(Last->getType(), Slot);
      else if (isInside(Last))
        Last = Builder.Insert(cast<LoadInst>(Last)->clone());
      Phi.addIncoming(Last, Detour.Finish);
    }
    Builder.CreateBr(Exit);
  }

  void copyIteration() {
    ValueToValueMapTy Copies;
    SmallVector<BasicBlock *> Copied;
    for (BasicBlock *Block : Blocks) {
      Copied.push_back(CloneBasicBlock(Block, Copies, ".border", Header->getParent()));
      Copied.back()->moveBefore(Detour.AfterIteration);
      Copies[Block] = Copied.back();
    }
    IRBuilder<> Before(Detour.BeforeIteration), After(Detour.AfterIteration, Detour.AfterIteration->begin());
    for (PHINode &Phi : Header->phis()) {
      auto *Copy = cast<Instruction>(Copies[&Phi]);
      Copies[&Phi] = Before.CreateLoad(Phi.getType(), States.at(&Phi));
      Copy->eraseFromParent();
    }
    Before.CreateBr(Copied.front());
    remapInstructionsInBlocks(Copied, Copies);
    SmallVector<MDNode *> Scopes;
    identifyNoAliasScopesToClone(Copied, Scopes);
    cloneAndAdaptNoAliasScopes(Scopes, Copied, Header->getContext(), "border");
    auto CopyOf = [&](Value *V) { return isInside(V) ? &*Copies[V] : V; };
    for (PHINode &Phi : Header->phis())
      After.CreateStore(CopyOf(Phi.getIncomingValueForBlock(Detour.Latch)), States.at(&Phi));
    Instruction *Back = cast<BasicBlock>(Copies[Detour.Latch])->getTerminator();
    Back->replaceSuccessorWith(Copied.front(), Detour.AfterIteration);
    Back->setMetadata(LLVMContext::MD_loop, nullptr);
    for (auto [Block, Copy] : zip(Blocks, Copied))
      for (BasicBlock *Exit : successors(Block))
        if (!Inside.contains(Exit))
          for (PHINode &Phi : Exit->phis())
            Phi.addIncoming(CopyOf(Phi.getIncomingValueForBlock(Block)), Copy);
  }

public:
  explicit Linker(const LoryDetour &Detour)
      : Detour(Detour), Blocks(Detour.Blocks, Detour.BlockCount), Header(Blocks.front()),
        Inside(Blocks.begin(), Blocks.end()) {
    for (size_t Index = 0; Index < Detour.ValueCount; ++Index)
      (Index < Detour.StateCount ? States : Results)[Detour.Values[Index]] = Detour.Slots[Index];
  }

  void link() {
    SmallVector<Instruction *> Instructions;
    for (BasicBlock *Block : Blocks)
      append_range(Instructions, make_pointer_range(*Block));
    for (Instruction *I : Instructions)
      passThroughSlot(*I);
    enter();
    if (Detour.Finish)
      finish();
    if (Detour.BeforeIteration)
      copyIteration();
  }
};

} // namespace

extern "C" void lory_link_detour(const LoryDetour *Detour) { Linker(*Detour).link(); }
