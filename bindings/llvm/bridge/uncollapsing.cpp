// Turns a loop that takes its counter apart by divisions into a nest with a loop for each digit.
//
// A thread's share of such a loop starts and ends within a row. So a copy of the loop runs up to the first whole row,
// the nest runs the whole rows, and the loop itself runs what is left.
#include "bridge.h"
#include "versions.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

// As in uncollapsing.rs.
struct LoryDigits {
  Value *Number;
  uint32_t First, Last;
};

struct LoryCollapse {
  BasicBlock *Header;
  // The first is the counter.
  const LoryDigits *Parts;
  size_t PartCount;
  // For each digit but the first, outermost first: its radix, or the weight of the digit before it.
  Value *const *Divisors;
  size_t DivisorCount;
  bool AreWeights;
  uint32_t LeastRadix, LeastLength;
  LoryText DoneProperty;
};

namespace {

struct Shape {
  // By digit. The first radix is the number of whole rows.
  SmallVector<Value *> Radices, Weights;
  Value *HeadLength, *FirstRow, *HasTail;
};

// Without whole rows, or where a division could differ from that of natural numbers, all is left to the tail.
Shape measure(IRBuilder<> &Builder, const LoryCollapse &Collapse, Value *Start, Value *Repetitions) {
  Type *Ty = Start->getType();
  Value *Zero = ConstantInt::get(Ty, 0), *One = ConstantInt::get(Ty, 1);
  Value *Greatest = ConstantInt::get(Ty, APInt::getSignedMaxValue(Ty->getIntegerBitWidth()));
  Type *Wide = Builder.getInt64Ty();
  Value *Room = Builder.CreateZExt(Builder.CreateSub(Greatest, Start), Wide);
  Value *Fits = Builder.CreateAnd(Builder.CreateICmpSGE(Start, Zero),
                                  Builder.CreateICmpULT(Builder.CreateZExt(Repetitions, Wide), Room));
  auto Require = [&](Value *Condition) { Fits = Builder.CreateLogicalAnd(Fits, Condition); };
  size_t Last = Collapse.DivisorCount;
  Shape Out;
  Out.Radices.resize(Last + 1);
  Out.Weights.resize(Last + 1, One);
  Require(Builder.CreateICmpSGE(Collapse.Divisors[Last - 1], ConstantInt::get(Ty, Collapse.LeastRadix)));
  for (size_t Digit = Last; Digit > 0; --Digit) {
    Value *Divisor = Collapse.Divisors[Digit - 1], *Weight = Out.Weights[Digit];
    Require(Builder.CreateICmpSGT(Divisor, Zero));
    Out.Radices[Digit] = Out.Weights[Digit - 1] = Divisor;
    if (Digit == Last)
      continue;
    Value *SafeWeight = Builder.CreateSelect(Fits, Weight, One);
    if (Collapse.AreWeights) {
      Out.Radices[Digit] = Builder.CreateUDiv(Divisor, SafeWeight);
      Require(Builder.CreateICmpEQ(Builder.CreateURem(Divisor, SafeWeight), Zero));
    } else {
      Out.Weights[Digit - 1] = Builder.CreateMul(Divisor, Weight);
      Require(Builder.CreateICmpULE(Divisor, Builder.CreateUDiv(Greatest, SafeWeight)));
    }
  }
  Value *Row = Builder.CreateSelect(Fits, Out.Weights[0], One);
  Value *Count = Builder.CreateSelect(Fits, Builder.CreateAdd(Builder.CreateZExtOrTrunc(Repetitions, Ty), One), Zero);
  Value *Gap = Builder.CreateURem(Builder.CreateSub(Row, Builder.CreateURem(Start, Row)), Row);
  Out.HeadLength = Builder.CreateBinaryIntrinsic(Intrinsic::umin, Gap, Count);
  Value *Rest = Builder.CreateSub(Count, Out.HeadLength);
  Out.FirstRow = Builder.CreateUDiv(Builder.CreateAdd(Start, Out.HeadLength), Row);
  Out.Radices[0] = Builder.CreateUDiv(Rest, Row);
  Out.HasTail = Builder.CreateOr(Builder.CreateNot(Fits), Builder.CreateICmpNE(Builder.CreateURem(Rest, Row), Zero));
  return Out;
}

// The values that cross the edges of L go through memory, so that copies of its body can be chained.
SmallVector<AllocaInst *> demotePhis(const Loop &L) {
  SmallVector<BasicBlock *> Blocks{L.getHeader()};
  L.getUniqueExitBlocks(Blocks);
  SmallVector<AllocaInst *> Slots;
  for (BasicBlock *Block : Blocks)
    for (PHINode &Phi : make_early_inc_range(Block->phis()))
      if (AllocaInst *Slot = DemotePHIToStack(&Phi))
        Slots.push_back(Slot);
  return Slots;
}

// Puts a copy of the body of L into loops with the given lengths, of which only the first may be zero. Leaves Builder
// after them. Adapt sees the counters, with Builder at the start of the copy.
void repeatBody(IRBuilder<> &Builder, const Loop &L, ArrayRef<Value *> Lengths, MDNode *Properties,
                function_ref<void(ArrayRef<Value *>, ValueToValueMapTy &)> Adapt) {
  BasicBlock *Header = L.getHeader();
  auto NewBlock = [&] { return BasicBlock::Create(Header->getContext(), "lory.digit", Header->getParent(), Header); };
  BasicBlock *Guard = Builder.GetInsertBlock(), *Preheader = NewBlock();
  Builder.SetInsertPoint(Preheader);
  Constant *Zero = ConstantInt::get(Lengths[0]->getType(), 0), *One = ConstantInt::get(Zero->getType(), 1);
  SmallVector<Value *> Counters;
  for (size_t Depth = 0; Depth < Lengths.size(); ++Depth) {
    BasicBlock *From = Builder.GetInsertBlock(), *Next = NewBlock();
    Builder.CreateBr(Next);
    Builder.SetInsertPoint(Next);
    PHINode *Counter = Builder.CreatePHI(Zero->getType(), 2);
    Counter->addIncoming(Zero, From);
    Counters.push_back(Counter);
  }
  ValueToValueMapTy Copies;
  SmallVector<BasicBlock *> Blocks;
  for (BasicBlock *Block : L.blocks()) {
    Blocks.push_back(CloneBasicBlock(Block, Copies, ".rows", Block->getParent()));
    Blocks.back()->moveBefore(Header);
    Copies[Block] = Blocks.back();
  }
  remapInstructionsInBlocks(Blocks, Copies);
  SmallVector<MDNode *> Scopes;
  identifyNoAliasScopesToClone(Blocks, Scopes);
  cloneAndAdaptNoAliasScopes(Scopes, Blocks, Header->getContext(), "rows");
  Adapt(Counters, Copies);
  Builder.CreateBr(cast<BasicBlock>(Copies[Header]));
  auto *Latch = cast<BasicBlock>(Copies[L.getLoopLatch()]);
  Latch->getTerminator()->eraseFromParent();
  Builder.SetInsertPoint(Latch);
  for (size_t Depth = Lengths.size(); Depth-- > 0;) {
    auto *Counter = cast<PHINode>(Counters[Depth]);
    Value *Next = Builder.CreateAdd(Counter, One, "", /*HasNUW=*/true, /*HasNSW=*/true);
    Counter->addIncoming(Next, Builder.GetInsertBlock());
    BasicBlock *After = NewBlock();
    Instruction *Again = Builder.CreateCondBr(Builder.CreateICmpSLT(Next, Lengths[Depth]), Counter->getParent(), After);
    Again->setMetadata(LLVMContext::MD_loop, Depth + 1 == Lengths.size() ? Properties : nullptr);
    Builder.SetInsertPoint(After);
  }
  BasicBlock *Join = NewBlock();
  Builder.CreateBr(Join);
  Builder.SetInsertPoint(Guard);
  Builder.CreateCondBr(Builder.CreateICmpSGT(Lengths[0], Zero), Preheader, Join);
  Builder.SetInsertPoint(Join);
}

Value *numberOf(IRBuilder<> &Builder, const Shape &Rows, ArrayRef<Value *> Counters, const LoryDigits &Part) {
  Value *Sum = nullptr;
  for (uint32_t Digit = Part.First; Digit <= Part.Last; ++Digit) {
    Value *Term = Digit == 0 ? Builder.CreateAdd(Counters[0], Rows.FirstRow, "", true, true) : Counters[Digit];
    // Within the last digits, the weights are the source's own values.
    if (Part.Last + 1 < Counters.size() && Sum)
      Sum = Builder.CreateMul(Sum, Rows.Radices[Digit], "", true, true);
    else if (Part.Last + 1 == Counters.size() && Digit < Part.Last)
      Term = Builder.CreateMul(Term, Rows.Weights[Digit], "", true, true);
    Sum = Sum ? Builder.CreateAdd(Sum, Term, "", true, true) : Term;
  }
  return Sum;
}

} // namespace

extern "C" {

// Whether a loop divides something of its own by a value from before it.
bool lory_divides_in_loop(const LoryHost *Host) {
  return any_of(instructions(*Host->F), [&](const Instruction &I) {
    const Loop *L = I.isIntDivRem() ? Host->get<LoopAnalysis>().getLoopFor(I.getParent()) : nullptr;
    return L && !isa<LoadInst>(I.getOperand(0)) && L->isLoopInvariant(I.getOperand(1));
  });
}

// Whether Counter rises by one in the loop at Header, and its first value and the loop's length can be had before it.
bool lory_counts_iterations(const LoryHost *Host, const BasicBlock *Header, Value *Counter) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  const Loop *L = Host->get<LoopAnalysis>().getLoopFor(Header);
  const auto *Progress = dyn_cast<SCEVAddRecExpr>(Evolution.getSCEV(Counter));
  if (!Progress || Progress->getLoop() != L || !Progress->getStepRecurrence(Evolution)->isOne() || !L->getLoopLatch() ||
      !L->getLoopPredecessor() || !isa<BranchInst>(L->getLoopLatch()->getTerminator()))
    return false;
  const SCEV *Repetitions = Evolution.getExitCount(L, L->getLoopLatch());
  auto IsSafe = [&](const SCEV *Wanted) {
    return versions::expander(Evolution).isSafeToExpandAt(Wanted, L->getLoopPredecessor()->getTerminator());
  };
  return !isa<SCEVCouldNotCompute>(Repetitions) && Repetitions->getType()->getIntegerBitWidth() <= 64 &&
         IsSafe(Repetitions) && IsSafe(Progress->getStart());
}

// lory_counts_iterations must hold, and only branches may end the loop's blocks. Returns the nest's header.
BasicBlock *lory_uncollapse(const LoryHost *Host, const LoryCollapse *Collapse) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  DominatorTree &Tree = Host->get<DominatorTreeAnalysis>();
  LoopInfo &Loops = Host->get<LoopAnalysis>();
  BasicBlock *Header = Collapse->Header;
  Loop *L = Loops.getLoopFor(Header);
  BasicBlock *Latch = L->getLoopLatch();
  ArrayRef Parts(Collapse->Parts, Collapse->PartCount);
  const SCEV *First = cast<SCEVAddRecExpr>(Evolution.getSCEV(Parts[0].Number))->getStart();
  const SCEV *Last = Evolution.getExitCount(L, Latch);
  BasicBlock *Before = SplitBlockPredecessors(Header, L->getLoopPredecessor(), ".lory", &Tree, &Loops);
  auto Expand = [&](const SCEV *Wanted) {
    return versions::expander(Evolution).expandCodeFor(Wanted, Wanted->getType(), Before->getTerminator());
  };
  Value *Start = Expand(First), *Repetitions = Expand(Last);
  formDedicatedExitBlocks(L, &Tree, &Loops, nullptr, false);
  formLCSSARecursively(*L, Tree, &Loops, &Evolution);
  SmallVector<WeakTrackingVH> Numbers;
  for (const LoryDigits &Part : Parts)
    Numbers.emplace_back(Part.Number);
  SmallVector<AllocaInst *> Slots = demotePhis(*L);

  LLVMContext &Context = Header->getContext();
  MDNode *Properties = L->getLoopID();
  MDNode *Done = MDNode::get(Context, MDString::get(Context, Collapse->DoneProperty.ref()));
  auto Marked = [&] { return makePostTransformationMetadata(Context, Properties, {}, {Done}); };
  Instruction *Branch = Latch->getTerminator();
  Before->getTerminator()->eraseFromParent();
  IRBuilder<> Builder(Before);
  Builder.SetCurrentDebugLocation(Branch->getDebugLoc());
  BasicBlock *Long = BasicBlock::Create(Context, "lory.rows", Host->F, Header);
  Value *Least = ConstantInt::get(Builder.getInt64Ty(), Collapse->LeastLength);
  Builder.CreateCondBr(Builder.CreateICmpUGE(Builder.CreateZExt(Repetitions, Least->getType()), Least), Long, Header);
  Builder.SetInsertPoint(Long);
  Shape Rows = measure(Builder, *Collapse, Start, Repetitions);
  repeatBody(Builder, *L, Rows.HeadLength, Marked(), [](auto, auto &) {});
  BasicBlock *Nest = nullptr;
  repeatBody(Builder, *L, Rows.Radices, Properties, [&](ArrayRef<Value *> Counters, ValueToValueMapTy &Copies) {
    Nest = cast<PHINode>(Counters[0])->getParent();
    for (auto [Part, Number] : zip(Parts, Numbers))
      Copies[Number]->replaceAllUsesWith(numberOf(Builder, Rows, Counters, Part));
  });
  Builder.CreateCondBr(Rows.HasTail, Header, Branch->getSuccessor(Branch->getSuccessor(0) == Header));
  Branch->setMetadata(LLVMContext::MD_loop, Marked());

  Host->Analyses->invalidate(*Host->F, PreservedAnalyses::none());
  PromoteMemToReg(Slots, Host->get<DominatorTreeAnalysis>());
  for (BasicBlock &Block : *Host->F)
    for (Instruction &I : make_early_inc_range(reverse(Block)))
      if (isInstructionTriviallyDead(&I))
        I.eraseFromParent();
  Host->Analyses->invalidate(*Host->F, PreservedAnalyses::none());
  return Nest;
}
}
