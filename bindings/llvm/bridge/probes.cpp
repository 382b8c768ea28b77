// What the probes of -lory-profile need: the boundaries of loops, their trip counts, and helper functions.
#include "bridge.h"
#include "functions.h"
#include "versions.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

Loop *loopOf(const LoryHost *Host, const BasicBlock *Header) {
  Loop *L = Host->get<LoopAnalysis>().getLoopFor(Header);
  return L && L->getHeader() == Header ? L : nullptr;
}

// Rewrites an expression of a nest as one that holds at a point before the nest: for the first iteration of each loop
// in it, or for the last.
struct BeforeNest : SCEVRewriteVisitor<BeforeNest> {
  const DominatorTree &Dominators;
  AAResults &Aliases;
  const TargetLibraryInfo &Library;
  const Loop &Nest;
  Instruction *Point;
  bool IsLast, HasFailed = false;

  BeforeNest(const LoryHost *Host, const Loop &Nest, Instruction *Point, bool IsLast)
      : SCEVRewriteVisitor(Host->get<ScalarEvolutionAnalysis>()), Dominators(Host->get<DominatorTreeAnalysis>()),
        Aliases(Host->get<AAManager>()), Library(Host->get<TargetLibraryAnalysis>()), Nest(Nest), Point(Point),
        IsLast(IsLast) {}

  const SCEV *fail(const SCEV *Expression) {
    HasFailed = true;
    return Expression;
  }

  const SCEV *visitAddRecExpr(const SCEVAddRecExpr *Recurrence) {
    const Loop *L = Recurrence->getLoop();
    if (L->contains(Point))
      return Recurrence;
    if (!IsLast)
      return Nest.contains(L) ? visit(Recurrence->getStart()) : fail(Recurrence);
    bool IsExact;
    const SCEV *Last = repeats(*L, IsExact);
    if (!Last || !Recurrence->isAffine())
      return fail(Recurrence);
    return visit(Recurrence->evaluateAtIteration(Last, SE));
  }

  const SCEV *visitUnknown(const SCEVUnknown *Unknown) {
    const unsigned MaxDepth = 6;
    Value *Copy = computedEarly(Unknown->getValue(), MaxDepth);
    return Copy ? SE.getUnknown(Copy) : fail(Unknown);
  }

  // It may set errno, which is no loop's bound.
  bool isMathematical(const CallBase &Call) const {
    LibFunc Known;
    return Library.getLibFunc(Call, Known) && Call.getType()->isFloatingPointTy();
  }

  bool isChangedInNest(const LoadInst &Load) const {
    auto Changes = [&](const Instruction &I) {
      if (const auto *Call = dyn_cast<CallBase>(&I); Call && !isMathematical(*Call))
        return isModSet(Aliases.getModRefInfo(&I, MemoryLocation::get(&Load)));
      return isa<StoreInst>(I) && I.getOperand(1) == Load.getPointerOperand();
    };
    return any_of(Nest.blocks(), [&](const BasicBlock *Block) { return any_of(*Block, Changes); });
  }

  // A bound often stays in memory only because a store might alias it. A load is taken to give what it gives at first.
  Value *computedEarly(Value *V, unsigned Depth) {
    auto *I = dyn_cast<Instruction>(V);
    if (!I || Dominators.dominates(I, Point))
      return V;
    if (auto *Phi = dyn_cast<PHINode>(I))
      return Depth == 0 ? nullptr : reloaded(*Phi, Depth - 1);
    if (Depth == 0 || isa<AllocaInst>(I) || I->isTerminator() || I->isEHPad() || I->mayHaveSideEffects() ||
        (isa<LoadInst>(I) && isChangedInNest(*cast<LoadInst>(I))))
      return nullptr;
    SmallVector<Value *> Operands;
    for (Value *Operand : I->operand_values())
      if (!Operands.emplace_back(computedEarly(Operand, Depth - 1)))
        return nullptr;
    Instruction *Copy = I->clone();
    for (auto [Index, Operand] : enumerate(Operands))
      Copy->setOperand(Index, Operand);
    Copy->dropUBImplyingAttrsAndMetadata();
    Copy->insertInto(Point->getParent(), Point->getIterator());
    if (isSafeToSpeculativelyExecute(Copy, Point, nullptr, &Dominators))
      return Copy;
    Copy->eraseFromParent();
    return nullptr;
  }

  // GVN turns a bound that is read again after each store into phis of loads from one address. Null for any other phi.
  Value *reloaded(PHINode &Phi, unsigned Depth) {
    SmallSetVector<Value *, 8> Reached;
    Reached.insert(&Phi);
    Instruction *First = nullptr;
    for (size_t Index = 0; Index < Reached.size(); Index++) {
      auto *I = dyn_cast<Instruction>(Reached[Index]);
      if (auto *Inner = dyn_cast_or_null<PHINode>(I))
        Reached.insert(Inner->value_op_begin(), Inner->value_op_end());
      else if (!isa_and_nonnull<LoadInst>(I) || isChangedInNest(*cast<LoadInst>(I)) ||
               (First && First->getOperand(0) != I->getOperand(0)))
        return nullptr;
      else
        First = I;
    }
    return First ? computedEarly(First, Depth) : nullptr;
  }

  // For a loop that ends where a rising counter meets a bound, which ScalarEvolution does not know to be invariant.
  const SCEV *repeatsUntilBound(const Loop &L) {
    ICmpInst *Test = L.getExitingBlock() == L.getLoopLatch() ? L.getLatchCmpInst() : nullptr;
    for (unsigned Side = 0; Test && Side < 2; Side++) {
      const auto *Counter = dyn_cast<SCEVAddRecExpr>(SE.getSCEV(Test->getOperand(Side)));
      if (!Counter || Counter->getLoop() != &L || !Counter->getType()->isIntegerTy() ||
          !Counter->getStepRecurrence(SE)->isOne())
        continue;
      bool StaysOnTrue = L.contains(L.getLoopLatch()->getTerminator()->getSuccessor(0));
      CmpInst::Predicate Stays = StaysOnTrue ? Test->getPredicate() : Test->getInversePredicate();
      Stays = Side == 0 ? Stays : CmpInst::getSwappedPredicate(Stays);
      const SCEV *Bound = SE.getSCEV(Test->getOperand(1 - Side));
      if (SE.containsAddRecurrence(Bound) || !(ICmpInst::isLT(Stays) || ICmpInst::isLE(Stays)))
        continue;
      const SCEV *End = SE.getAddExpr(Bound, SE.getConstant(Bound->getType(), ICmpInst::isLE(Stays)));
      return SE.getSMaxExpr(SE.getMinusSCEV(End, Counter->getStart()), SE.getZero(Bound->getType()));
    }
    return nullptr;
  }

  // How often L returns to its header, or at most; null if that is unknown.
  const SCEV *repeats(const Loop &L, bool &IsExact) {
    const SCEV *Exact = SE.getBackedgeTakenCount(&L);
    Exact = isa<SCEVCouldNotCompute>(Exact) ? repeatsUntilBound(L) : Exact;
    IsExact = Exact;
    const SCEV *Most = Exact ? Exact : SE.getSymbolicMaxBackedgeTakenCount(&L);
    // Such a bound comes from the counter's type, not from the program.
    const auto *Constant = Exact ? nullptr : dyn_cast<SCEVConstant>(Most);
    return isa<SCEVCouldNotCompute>(Most) || (Constant && Constant->getAPInt().uge(1 << 30)) ? nullptr : Most;
  }

  // Null if it cannot be computed at the point.
  Value *expand(const SCEV *Expression) {
    const SCEV *Early = visit(Expression);
    SCEVExpander Expander = versions::expander(SE);
    if (HasFailed || !Expander.isSafeToExpandAt(Early, Point))
      return nullptr;
    return IRBuilder<>(Point).CreateFreeze(Expander.expandCodeFor(Early, Early->getType(), Point));
  }

  // Whether the branch before L enters it; null if that is unknown. A trip count means nothing where it does not.
  Value *isEntered(const Loop &L) {
    const BasicBlock *Entered = L.getHeader(), *Before = L.getLoopPredecessor();
    if (Before && Before->getSingleSuccessor())
      Entered = std::exchange(Before, Before->getSinglePredecessor());
    const auto *Guard = Before ? dyn_cast<BranchInst>(Before->getTerminator()) : nullptr;
    if (!Guard || !Guard->isConditional() || !Nest.contains(Guard))
      return nullptr;
    const auto *Test = dyn_cast<ICmpInst>(Guard->getCondition());
    Value *Left = Test ? expand(SE.getSCEV(Test->getOperand(0))) : nullptr;
    Value *Right = Left ? expand(SE.getSCEV(Test->getOperand(1))) : nullptr;
    if (!Right)
      return nullptr;
    bool IsOnTrue = Guard->getSuccessor(0) == Entered;
    return IRBuilder<>(Point).CreateICmp(IsOnTrue ? Test->getPredicate() : Test->getInversePredicate(), Left, Right);
  }
};

} // namespace

extern "C" {

// Gives a loop a preheader and exit blocks of its own, where its branches allow.
void lory_separate_loop(const LoryHost *Host, const BasicBlock *Header) {
  Loop *L = loopOf(Host, Header);
  if (!L)
    return;
  DominatorTree *Dominators = &Host->get<DominatorTreeAnalysis>();
  LoopInfo *Loops = &Host->get<LoopAnalysis>();
  if (!L->getLoopPreheader())
    InsertPreheaderForLoop(L, Dominators, Loops, nullptr, /*PreserveLCSSA=*/false);
  formDedicatedExitBlocks(L, Dominators, Loops, nullptr, /*PreserveLCSSA=*/false);
}

// Returns the preheader, or null. Reports each exit block that only the loop leads to, and that can hold more code.
BasicBlock *lory_loop_boundary(const LoryHost *Host, const BasicBlock *Header, void *Context,
                               void (*Exit)(void *, BasicBlock *)) {
  Loop *L = loopOf(Host, Header);
  if (!L)
    return nullptr;
  SmallVector<BasicBlock *> Exits;
  L->getUniqueExitBlocks(Exits);
  for (BasicBlock *Block : Exits)
    if (Host->get<DominatorTreeAnalysis>().dominates(Header, Block) && Block->getFirstInsertionPt() != Block->end())
      Exit(Context, Block);
  return L->getLoopPreheader();
}

// At the end of Block, which comes before the nest, computes the trip count of one of the nest's loops for the first or
// the last iteration of the loops around it. Null if that cannot be done. IsExact is false for an upper bound.
Value *lory_trip_count(const LoryHost *Host, const BasicBlock *NestHeader, const BasicBlock *Header, BasicBlock *Block,
                       bool IsLast, bool *IsExact) {
  ScalarEvolution &Evolution = Host->get<ScalarEvolutionAnalysis>();
  const Loop *Nest = loopOf(Host, NestHeader), *L = loopOf(Host, Header);
  if (!Nest || !L)
    return nullptr;
  Instruction *Point = Block->getTerminator();
  BeforeNest Early(Host, *Nest, Point, IsLast);
  const SCEV *Repeats = Early.repeats(*L, *IsExact);
  if (!Repeats)
    return nullptr;
  Value *Trips = Early.expand(Evolution.getAddExpr(Repeats, Evolution.getOne(Repeats->getType())));
  if (!Trips)
    return nullptr;
  Value *IsEntered = Early.isEntered(*L);
  IRBuilder<> Builder(Point);
  Trips = Builder.CreateZExtOrTrunc(Trips, Builder.getInt64Ty());
  return IsEntered ? Builder.CreateSelect(IsEntered, Trips, Builder.getInt64(0)) : Trips;
}

// Splits the block where Builder stands, which goes on after the split. Returns the block that runs, seldom, if
// Condition holds.
BasicBlock *lory_split_unlikely(IRBuilderBase *Builder, Value *Condition) {
  Instruction *Next = &*Builder->GetInsertPoint();
  MDNode *Weights = MDBuilder(Builder->getContext()).createUnlikelyBranchWeights();
  Instruction *Jump = SplitBlockAndInsertIfThen(Condition, Next->getIterator(), /*Unreachable=*/false, Weights);
  Builder->SetInsertPoint(Next);
  return Jump->getParent();
}

void lory_resume_after_phis(IRBuilderBase *Builder, BasicBlock *Block) {
  Builder->SetInsertPoint(Block, Block->getFirstInsertionPt());
}

// A function without a body, which is never inlined.
Function *lory_create_helper(Function *Model, const LoryText *Name, FunctionType *Ty) {
  Function *Helper = lory::createFunctionLike(*Model, Ty, Name->ref());
  Helper->addFnAttr(Attribute::NoInline);
  return Helper;
}
}
