// What a call does to memory, beyond what its attributes say.
#include "bridge.h"

#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

// As `HeapRole` in heap.rs.
enum class LoryHeapRole : uint8_t { None, Allocates, Frees };

// A callee is read again for each of its calls, so a longer one is not read at all.
constexpr unsigned MaxSummarizedInstructions = 500;

// Whether Pointer is only ever loaded from and stored to, and not by Caller.
static bool isHiddenFrom(const Function &Caller, const Value &Pointer) {
  return all_of(Pointer.uses(), [&](const Use &Each) {
    const User *By = Each.getUser();
    if (isa<GEPOperator>(By))
      return isHiddenFrom(Caller, *By);
    bool IsAccess = isa<LoadInst>(By) || (isa<StoreInst>(By) && Each.getOperandNo() == StoreInst::getPointerOperandIndex());
    return IsAccess && cast<Instruction>(By)->getFunction() != &Caller;
  });
}

extern "C" {

// Whether all that Call touches, besides what its arguments point to, is variables that its caller cannot reach.
bool lory_keeps_own_state(const LoryHost *Host, const CallBase *Call) {
  const Function *Callee = Call->getCalledFunction();
  if (!Callee || !Callee->hasExactDefinition() || Callee->getInstructionCount() > MaxSummarizedInstructions)
    return false;
  return all_of(instructions(*Callee), [&](const Instruction &I) {
    if (!I.mayReadOrWriteMemory() || I.isLifetimeStartOrEnd())
      return true;
    const Value *Pointer = getLoadStorePointerOperand(&I);
    if (!Pointer || I.isVolatile() || I.isAtomic()) {
      const auto *Inner = dyn_cast<CallBase>(&I);
      LibFunc Known;
      return Inner && Host->get<TargetLibraryAnalysis>().getLibFunc(*Inner, Known) && Inner->onlyWritesMemory() &&
             Inner->getCalledFunction()->isDeclaration() && !Inner->getCalledFunction()->getName().contains("gamma") &&
             all_of(Inner->args(), [](const Use &Argument) { return Argument->getType()->isFloatingPointTy(); });
    }
    const Value *Object = getUnderlyingObject(Pointer);
    const auto *Global = dyn_cast<GlobalVariable>(Object);
    return isa<AllocaInst, Argument>(Object) ||
           (Global && (Global->isConstant() || (Global->hasLocalLinkage() && isHiddenFrom(*Host->F, *Global))));
  });
}

// An allocation gives zeros or nothing defined. What is freed is the first argument.
LoryHeapRole lory_heap_role(const LoryHost *Host, const Value *V) {
  const auto *Call = dyn_cast<CallBase>(V);
  if (!Call)
    return LoryHeapRole::None;
  const TargetLibraryInfo &Library = Host->get<TargetLibraryAnalysis>();
  if (getInitialValueOfAllocation(Call, &Library, Type::getInt8Ty(V->getContext())))
    return LoryHeapRole::Allocates;
  const Value *Freed = getFreedOperand(Call, &Library);
  return Freed && Freed == Call->getArgOperand(0) ? LoryHeapRole::Frees : LoryHeapRole::None;
}
}
