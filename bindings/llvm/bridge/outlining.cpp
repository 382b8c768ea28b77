// Moves new code into functions of its own. CodeExtractor would return results through the caller's frame, copy
// attributes that only suit an entry point, and forget what is known of the arguments.
#include "bridge.h"
#include "functions.h"
#include "versions.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

// Consecutive blocks. A jump from Before is the only way in, and a jump to After, which has no phi, the only way out.
struct BlockRange {
  SetVector<BasicBlock *> Blocks;
  BasicBlock *Before, *After;

  BlockRange(BasicBlock *First, BasicBlock *Last)
      : Before(First->getSinglePredecessor()), After(Last->getSingleSuccessor()) {
    for (BasicBlock &Block : make_range(First->getIterator(), ++Last->getIterator()))
      Blocks.insert(&Block);
  }

  bool contains(Value *V) const { return isa<Instruction>(V) && Blocks.contains(cast<Instruction>(V)->getParent()); }
};

bool namesThreadLocal(const Value *V) {
  if (const auto *Global = dyn_cast<GlobalValue>(V))
    return Global->isThreadLocal();
  return isa<ConstantExpr, ConstantAggregate>(V) && any_of(cast<User>(V)->operand_values(), namesThreadLocal);
}

// Whether I would have another value in another frame or thread. The operands of these are constants.
bool dependsOnCaller(const Instruction &I) {
  const auto *Call = dyn_cast<IntrinsicInst>(&I);
  return Call && is_contained({Intrinsic::threadlocal_address, Intrinsic::thread_pointer, Intrinsic::returnaddress,
                               Intrinsic::addressofreturnaddress, Intrinsic::frameaddress, Intrinsic::sponentry,
                               Intrinsic::localaddress},
                              Call->getIntrinsicID());
}

// Leaves in Range only what is needed and can move. Returns the values that this takes from outside.
SetVector<Value *> isolate(const BlockRange &Range) {
  for (BasicBlock *Block : reverse(Range.Blocks))
    for (Instruction &I : make_early_inc_range(reverse(*Block))) {
      if (isInstructionTriviallyDead(&I))
        I.eraseFromParent();
      else if (dependsOnCaller(I))
        I.moveBefore(*Range.Before, Range.Before->getTerminator()->getIterator());
    }
  SetVector<Value *> Inputs;
  for (BasicBlock *Block : Range.Blocks)
    for (Instruction &I : *Block)
      for (Value *Operand : I.operand_values())
        if ((isa<Argument, Instruction>(Operand) && !Range.contains(Operand)) || namesThreadLocal(Operand))
          Inputs.insert(Operand);
  return Inputs;
}

bool makesNoCopy(const Use &Pointer) {
  if (const auto *Call = dyn_cast<CallBase>(Pointer.getUser()))
    return Call->isArgOperand(&Pointer) && Call->doesNotCapture(Call->getArgOperandNo(&Pointer));
  if (isa<StoreInst>(Pointer.getUser()))
    return Pointer.getOperandNo() == StoreInst::getPointerOperandIndex();
  return isa<LoadInst, ICmpInst>(Pointer.getUser());
}

// Whether Pointer is an object of its function's own, which no other of Inputs and no loaded pointer leads to.
bool isOnlyWayToObject(Value *Pointer, const SetVector<Value *> &Inputs) {
  if (!isIdentifiedFunctionLocal(Pointer))
    return false;
  SetVector<Value *> Derived;
  Derived.insert(Pointer);
  for (size_t Index = 0; Index < Derived.size(); ++Index)
    for (Use &U : Derived[Index]->uses()) {
      auto *I = cast<Instruction>(U.getUser());
      if (isa<GetElementPtrInst, PHINode, SelectInst, FreezeInst>(I) && !Inputs.contains(I))
        Derived.insert(I);
      else if (!makesNoCopy(U))
        return false;
    }
  return true;
}

// What is known of Input, as the attributes of a parameter.
AttrBuilder factsOf(Value *Input, const SetVector<Value *> &Inputs, const DataLayout &Layout) {
  AttrBuilder Facts(Input->getContext());
  if (Input->getType()->isIntegerTy()) {
    ConstantRange Range = computeConstantRange(Input, /*ForSigned=*/true)
                              .intersectWith(ConstantRange::fromKnownBits(computeKnownBits(Input, Layout), true));
    if (!Range.isFullSet() && !Range.isEmptySet())
      Facts.addRangeAttr(Range);
  } else if (Input->getType()->isPointerTy()) {
    if (Align Alignment = getKnownAlignment(Input, Layout); Alignment > 1)
      Facts.addAlignmentAttr(Alignment);
    bool CanBeNull, CanBeFreed;
    if (uint64_t Bytes = Input->getPointerDereferenceableBytes(Layout, CanBeNull, CanBeFreed); !CanBeNull && !CanBeFreed)
      Facts.addDereferenceableAttr(Bytes);
    if (isOnlyWayToObject(Input, Inputs))
      Facts.addAttribute(Attribute::NoAlias);
  }
  return Facts;
}

// The locations in New, which are those of Parent, get a subprogram of their own.
void describeForDebuggers(Function &New, const Function &Parent) {
  DISubprogram *Old = Parent.getSubprogram();
  if (!Old)
    return;
  DIBuilder Builder(*New.getParent(), /*AllowUnresolved=*/false, Old->getUnit());
  DISubprogram *Subprogram = Builder.createFunction(
      Old->getUnit(), New.getName(), New.getName(), Old->getFile(), Old->getLine(),
      Builder.createSubroutineType(Builder.getOrCreateTypeArray({})), Old->getLine(), DINode::FlagZero,
      DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized | DISubprogram::SPFlagLocalToUnit);
  New.setSubprogram(Subprogram);
  DenseMap<const MDNode *, MDNode *> Cache;
  for (Instruction &I : instructions(New))
    if (I.getDebugLoc())
      I.setDebugLoc(DebugLoc::replaceInlinedAtSubprogram(I.getDebugLoc(), *Subprogram, New.getContext(), Cache));
  Builder.finalizeSubprogram(Subprogram);
}

// Makes Range the body of a new function, whose last block is left without a terminator.
Function *moveOut(const BlockRange &Range, FunctionType *Ty, StringRef Suffix) {
  Function &Parent = *Range.Before->getParent();
  Function *New = lory::createFunctionLike(Parent, Ty, Parent.getName() + Suffix);
  New->addFnAttr(Attribute::NoInline);
  New->addFnAttr(LoryOutlinedAttribute);
  if (Parent.hasSection())
    New->setSection(Parent.getSection());
  // Spills have no bound before register allocation. Should they fill a page, they must not skip a guard page.
  if (Triple Target(versions::tripleOf(*Parent.getParent()));
      (Target.isX86() || Target.isAArch64()) && Target.isOSBinFormatELF() && !New->hasFnAttribute("probe-stack"))
    New->addFnAttr("probe-stack", "inline-asm");
  Range.Before->getTerminator()->setSuccessor(0, Range.After);
  Range.Blocks.back()->getTerminator()->eraseFromParent();
  New->splice(New->end(), &Parent, Range.Blocks.front()->getIterator(), ++Range.Blocks.back()->getIterator());
  describeForDebuggers(*New, Parent);
  return New;
}

// Constants have no list of their uses, so this walks the blocks.
void substitute(const BlockRange &Range, const DenseMap<Value *, Value *> &Replacements) {
  for (BasicBlock *Block : Range.Blocks)
    for (Instruction &I : *Block)
      for (Use &Operand : I.operands())
        if (Value *Replacement = Replacements.lookup(Operand))
          Operand.set(Replacement);
}

template <typename Values> SmallVector<Type *> typesOf(const Values &All) {
  return to_vector(map_range(All, [](const Value *V) { return V->getType(); }));
}

} // namespace

extern "C" {

// Replaces the blocks from First to Last by a call. Values go in as arguments, and come back as a structure.
Function *lory_outline_call(BasicBlock *First, BasicBlock *Last) {
  BlockRange Range(First, Last);
  Function &Parent = *First->getParent();
  SetVector<Value *> Inputs = isolate(Range);
  SmallVector<WeakTrackingVH> Outputs;
  for (BasicBlock *Block : Range.Blocks)
    for (Instruction &I : *Block)
      if (any_of(I.users(), [&](User *U) { return !Range.contains(U); }))
        Outputs.push_back(&I);
  SmallVector<AttrBuilder> Facts;
  for (Value *Input : Inputs)
    Facts.push_back(factsOf(Input, Inputs, Parent.getDataLayout()));

  StructType *Result = StructType::get(Parent.getContext(), typesOf(Outputs));
  Function *New = moveOut(Range, FunctionType::get(Result, typesOf(Inputs), false), ".lory");
  DenseMap<Value *, Value *> Parameters;
  for (auto [Input, Parameter, Known] : zip_equal(Inputs, New->args(), Facts)) {
    Parameter.setName(Input->getName());
    Parameter.addAttrs(Known);
    Parameters[Input] = &Parameter;
  }
  substitute(Range, Parameters);

  IRBuilder<> Caller(Range.Before->getTerminator()), Callee(Last);
  if (DISubprogram *Scope = Parent.getSubprogram(); Scope && !Caller.getCurrentDebugLocation())
    Caller.SetCurrentDebugLocation(DILocation::get(Parent.getContext(), 0, 0, Scope));
  Value *Call = Caller.CreateCall(New, Inputs.getArrayRef()), *Returned = PoisonValue::get(Result);
  SmallVector<Value *> Received;
  for (unsigned Index = 0; Index < Outputs.size(); ++Index) {
    Received.push_back(Caller.CreateExtractValue(Call, Index));
    Outputs[Index]->replaceUsesWithIf(Received.back(), [&](Use &U) { return !Range.contains(U.getUser()); });
    Returned = Callee.CreateInsertValue(Returned, Outputs[Index], Index);
  }
  Callee.CreateRet(Returned);
  // Where no test can fail, the caller learns so, and drops the original loops.
  removeUnreachableBlocks(*New);
  for (auto [Output, Copy] : zip_equal(Outputs, Received))
    if (isa_and_nonnull<ConstantInt>(static_cast<Value *>(Output)))
      Copy->replaceAllUsesWith(Output);
  return lory::replaceByTwin(New);
}

// Moves the blocks from First to Last, which define nothing that is used outside them, into a function that takes a
// pointer to its inputs. Those get a slot in Frame. The placeholders Callee and Argument become the two.
Function *lory_outline_worker(BasicBlock *First, BasicBlock *Last, BasicBlock *Frame, Instruction *Callee,
                              Instruction *Argument) {
  BlockRange Range(First, Last);
  SetVector<Value *> Inputs = isolate(Range);
  IRBuilder<> Caller(Range.Before->getTerminator());
  Function *New = moveOut(Range, FunctionType::get(Caller.getVoidTy(), Caller.getPtrTy(), false), ".lory.worker");
  IRBuilder<>(Last).CreateRetVoid();

  StructType *Fields = StructType::get(New->getContext(), typesOf(Inputs));
  Value *Slot = IRBuilder<>(Frame, Frame->begin()).CreateAlloca(Fields);
  IRBuilder<> Worker(First, First->begin());
  DenseMap<Value *, Value *> Loaded;
  for (auto [Index, Input] : enumerate(Inputs)) {
    Caller.CreateStore(Input, Caller.CreateStructGEP(Fields, Slot, Index));
    Loaded[Input] = Worker.CreateLoad(Input->getType(), Worker.CreateStructGEP(Fields, New->getArg(0), Index));
  }
  substitute(Range, Loaded);
  Callee->replaceAllUsesWith(New);
  Argument->replaceAllUsesWith(Slot);
  Callee->eraseFromParent();
  Argument->eraseFromParent();
  return lory::replaceByTwin(New);
}
}
