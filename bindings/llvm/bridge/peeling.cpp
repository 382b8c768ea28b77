// Takes the last iteration out of a loop. LLVM's own peeling refuses loops with several exits.
#include "bridge.h"
#include "versions.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

static BasicBlock *otherSuccessor(const BasicBlock *Block, const BasicBlock *Successor) {
  const Instruction *Branch = Block->getTerminator();
  return Branch->getSuccessor(Branch->getSuccessor(0) == Successor);
}

static void branchOnlyTo(BasicBlock *Block, BasicBlock *Target) {
  ReplaceInstWithInst(Block->getTerminator(), BranchInst::Create(Target));
}

// Copies the blocks of L that Side does not dominate, with their edges out of the loop.
static void copyWithout(const Loop &L, const BasicBlock *Side, const DominatorTree &Tree, ValueToValueMapTy &Copies) {
  SmallVector<BasicBlock *> Originals, Blocks;
  copy_if(L.blocks(), std::back_inserter(Originals), [&](BasicBlock *Block) { return !Tree.dominates(Side, Block); });
  for (BasicBlock *Block : Originals) {
    Blocks.push_back(CloneBasicBlock(Block, Copies, ".most", Block->getParent()));
    Blocks.back()->moveBefore(L.getHeader());
    Copies[Block] = Blocks.back();
  }
  remapInstructionsInBlocks(Blocks, Copies);
  SmallVector<MDNode *> Scopes;
  identifyNoAliasScopesToClone(Blocks, Scopes);
  cloneAndAdaptNoAliasScopes(Scopes, Blocks, Side->getContext(), "most");
  for (auto [Block, Copy] : zip(Originals, Blocks)) {
    for (PHINode &Phi : Copy->phis())
      Phi.removeIncomingValueIf([&](unsigned Index) { return L.contains(Phi.getIncomingBlock(Index)); }, false);
    for (BasicBlock *Exit : successors(Block))
      if (!L.contains(Exit) && !L.isLoopLatch(Block))
        for (PHINode &Phi : Exit->phis()) {
          Value *Incoming = Phi.getIncomingValueForBlock(Block), *Copied = Copies.lookup(Incoming);
          Phi.addIncoming(Copied ? Copied : Incoming, Copy);
        }
  }
}

extern "C" {

// Whether the conditional branch that ends From first goes to Side in the iteration in which the latch ends
// the loop, and that iteration's number can be computed beforehand.
bool lory_is_last_iteration(const LoryHost *Host, const BasicBlock *From, const BasicBlock *Side) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  const Loop *L = Host->get<LoopAnalysis>().getLoopFor(From);
  const auto *Branch = dyn_cast<BranchInst>(From->getTerminator());
  if (!L || !L->getLoopLatch() || !L->getLoopPredecessor() || !Branch || !Branch->isConditional())
    return false;
  const SCEV *Last = Evolution.getExitCount(L, L->getLoopLatch());
  const SCEV *First =
      Evolution.computeExitLimitFromCond(L, Branch->getCondition(), Branch->getSuccessor(0) == Side, false).ExactNotTaken;
  if (isa<SCEVCouldNotCompute>(Last) || isa<SCEVCouldNotCompute>(First))
    return false;
  Type *Wider = Evolution.getWiderType(Last->getType(), First->getType());
  return Evolution.getNoopOrZeroExtend(Last, Wider) == Evolution.getNoopOrZeroExtend(First, Wider) &&
         versions::expander(Evolution).isSafeToExpandAt(Last, L->getLoopPredecessor()->getTerminator());
}

// Puts a copy of the loop before it, which runs all iterations but the last and has no Side. The loop itself
// then runs once. lory_is_last_iteration must hold, and From must dominate the latch.
void lory_peel_last_iteration(const LoryHost *Host, BasicBlock *From, BasicBlock *Side) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  DominatorTree &Tree = Host->get<DominatorTreeAnalysis>();
  LoopInfo &Loops = Host->get<LoopAnalysis>();
  Loop *L = Loops.getLoopFor(From);
  BasicBlock *Header = L->getHeader(), *Latch = L->getLoopLatch();
  const SCEV *Last = Evolution.getExitCount(L, Latch);
  BasicBlock *Before = SplitBlockPredecessors(Header, L->getLoopPredecessor(), ".lory", &Tree, &Loops);
  Value *Count = versions::expander(Evolution).expandCodeFor(Last, Last->getType(), Before->getTerminator());
  formLCSSARecursively(*L, Tree, &Loops, &Evolution);

  ValueToValueMapTy Copies;
  copyWithout(*L, Side, Tree, Copies);
  auto CopyOf = [&](BasicBlock *Block) { return cast<BasicBlock>(Copies[Block]); };
  branchOnlyTo(CopyOf(From), otherSuccessor(CopyOf(From), Side));
  for (PHINode &Phi : Header->phis()) {
    int Back = Phi.getBasicBlockIndex(Latch);
    Phi.setIncomingValue(Back, cast<PHINode>(Copies[&Phi])->getIncomingValueForBlock(CopyOf(Latch)));
    Phi.setIncomingBlock(Back, CopyOf(Latch));
  }

  Constant *Zero = ConstantInt::get(Count->getType(), 0);
  IRBuilder<> Builder(Before->getTerminator());
  ReplaceInstWithInst(Before->getTerminator(), BranchInst::Create(Header, CopyOf(Header), Builder.CreateICmpEQ(Count, Zero)));
  PHINode *Done = PHINode::Create(Count->getType(), 2, "done", CopyOf(Header)->begin());
  Builder.SetInsertPoint(CopyOf(Latch)->getTerminator());
  Value *Next = Builder.CreateNUWAdd(Done, ConstantInt::get(Count->getType(), 1));
  Done->addIncoming(Zero, Before);
  Done->addIncoming(Next, CopyOf(Latch));
  BranchInst *Again = BranchInst::Create(Header, CopyOf(Header), Builder.CreateICmpEQ(Next, Count));
  Again->setMetadata(LLVMContext::MD_loop, L->getLoopID());
  ReplaceInstWithInst(CopyOf(Latch)->getTerminator(), Again);
  branchOnlyTo(Latch, otherSuccessor(Latch, Header));
  Host->Analyses->invalidate(*Host->F, PreservedAnalyses::none());
}
}
