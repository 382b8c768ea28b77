// Facts about single values.
#include "bridge.h"
#include "versions.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

struct LoryValue {
  LoryText Opcode, Callee, Predicate;
  int64_t Constant;
  uint64_t Bytes;
  uint32_t Bits, Align, Field, OptionalFlags;
  bool IsInt, IsFloat, IsPointer, IsVoid, IsSized, IsVector, IsConstantInt;
  bool NoSignedWrap, NonNegative, Disjoint, Reassociable, Simple, Speculatable, Widens;
  bool IsLibrary, Returns, ReadsArguments, WritesArguments, WritesErrno, ReadsOther, WritesOther;
};

static void describeType(const DataLayout &Layout, Type *Ty, LoryValue &Out) {
  Out.IsInt = Ty->isIntegerTy();
  Out.IsFloat = Ty->isFloatTy() || Ty->isDoubleTy();
  Out.IsPointer = Ty->isPointerTy() && Ty->getPointerAddressSpace() == 0;
  Out.IsVoid = Ty->isVoidTy();
  Out.IsSized = Ty->isSized() && !Ty->isScalableTy() && !versions::isMachineType(Ty);
  Out.IsVector = Ty->isVectorTy();
  if (Out.IsSized) {
    Out.Bytes = Layout.getTypeStoreSize(Ty);
    Out.Bits = Ty->getScalarSizeInBits();
  }
}

static void describeCall(const LoryHost &Host, const CallBase &Call, LoryValue &Out) {
  if (const Function *Callee = Call.getCalledFunction()) {
    Out.Callee = Callee->isIntrinsic() && Callee->getIntrinsicID() ? Intrinsic::getBaseName(Callee->getIntrinsicID())
                                                                   : Callee->getName();
    LibFunc Known;
    Out.IsLibrary = Host.get<TargetLibraryAnalysis>().getLibFunc(Call, Known);
  }
  const auto *Bulk = dyn_cast<MemIntrinsic>(&Call);
  Out.Simple = !Call.isInlineAsm() && !Call.isConvergent() && !Call.cannotDuplicate() && !Call.isMustTailCall() &&
               !Call.isStrictFP() && !Call.hasOperandBundles() && !(Bulk && Bulk->isVolatile());
  Out.Returns = Call.willReturn() && Call.doesNotThrow();
  Out.Widens = isTriviallyVectorizable(Call.getIntrinsicID()) && !Call.getType()->isStructTy();
  MemoryEffects Effects = Call.getMemoryEffects();
  ModRefInfo Errno = versions::takeErrno(Call, Out.IsLibrary, Effects);
  MemoryEffects Other = Effects.getWithoutLoc(IRMemLocation::ArgMem);
  Out.ReadsArguments = isRefSet(Effects.getModRef(IRMemLocation::ArgMem));
  Out.WritesArguments = isModSet(Effects.getModRef(IRMemLocation::ArgMem));
  Out.WritesErrno = isModSet(Errno);
  Out.ReadsOther = isRefSet(Other.getModRef()) || isRefSet(Errno);
  Out.WritesOther = isModSet(Other.getModRef());
}

static void describeInstruction(const LoryHost &Host, Instruction &I, LoryValue &Out) {
  Out.Speculatable = !I.mayReadOrWriteMemory() && isSafeToSpeculativelyExecute(&I);
  Out.NoSignedWrap = (isa<OverflowingBinaryOperator>(I) || isa<TruncInst>(I)) && I.hasNoSignedWrap();
  Out.NonNegative = isa<PossiblyNonNegInst>(I) && I.hasNonNeg();
  Out.Widens = isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, FreezeInst>(I);
  if (const auto *Or = dyn_cast<PossiblyDisjointInst>(&I))
    Out.Disjoint = Or->isDisjoint();
  Out.Reassociable = isa<FPMathOperator>(I) && I.hasAllowReassoc();
  Out.OptionalFlags = I.getRawSubclassOptionalData();
  if (const auto *Compare = dyn_cast<CmpInst>(&I))
    Out.Predicate = CmpInst::getPredicateName(Compare->getPredicate());
  if (const auto *Extract = dyn_cast<ExtractValueInst>(&I)) {
    Out.Simple = Extract->getNumIndices() == 1;
    Out.Field = Extract->getIndices()[0];
  }
  if (isa<LoadInst, StoreInst>(I)) {
    Out.Simple = !I.isVolatile() && !I.isAtomic();
    Out.Align = getLoadStoreAlignment(&I).value();
  }
  if (const auto *Call = dyn_cast<CallBase>(&I))
    describeCall(Host, *Call, Out);
}

extern "C" void lory_describe(const LoryHost *Host, Value *V, LoryValue *Result) {
  LoryValue &Out = *Result = {};
  describeType(Host->F->getDataLayout(), V->getType(), Out);
  if (const auto *Int = dyn_cast<ConstantInt>(V); Int && Out.IsInt && Out.Bits <= 64) {
    Out.IsConstantInt = true;
    Out.Constant = Int->getSExtValue();
  }
  if (const auto *Op = dyn_cast<Operator>(V))
    Out.Opcode = StringRef(Instruction::getOpcodeName(Op->getOpcode()));
  if (auto *I = dyn_cast<Instruction>(V))
    describeInstruction(*Host, *I, Out);
}

// Index counts successors, of which the first is the default.
extern "C" Value *lory_case_value(SwitchInst *Switch, uint32_t Index) {
  return SwitchInst::CaseIt::fromSuccessorIndex(Switch, Index)->getCaseValue();
}

// Reports a getelementptr's byte offset term by term; the constant term has no value.
extern "C" bool lory_address_terms(const LoryHost *Host, const Value *V, void *Context,
                                   void (*Term)(void *, const Value *, int64_t)) {
  const DataLayout &Layout = Host->F->getDataLayout();
  unsigned Bits = Layout.getIndexTypeSizeInBits(V->getType());
  versions::OffsetTerms Terms;
  APInt Constant(Bits, 0);
  if (Bits > 64 || !cast<GEPOperator>(V)->collectOffset(Layout, Bits, Terms, Constant))
    return false;
  Term(Context, nullptr, Constant.getSExtValue());
  for (const auto &[Index, Scale] : Terms)
    Term(Context, Index, Scale.getSExtValue());
  return true;
}

// The source variable that debug information gives for V, or else its name in the IR.
extern "C" void lory_source_name(Value *V, LoryText *Name) {
  SmallVector<DbgVariableRecord *> Records;
  if (!isa<Constant>(V))
    versions::findRecords(V, Records);
  *Name = V->getName();
  // A Rust slice is two values, each a fragment of the variable.
  auto IsPlain = [](const DIExpression *Expr) { return Expr->getNumElements() == (Expr->isFragment() ? 3 : 0); };
  for (const DbgVariableRecord *Record : Records)
    if (IsPlain(Record->getExpression()) && !Record->getVariable()->getName().empty()) {
      *Name = Record->getVariable()->getName();
      if (!Record->getDebugLoc().getInlinedAt())
        return;
    }
}

// The name of a C++ or Rust symbol, or else the symbol. It lasts until this thread's next call.
extern "C" void lory_demangle(const LoryText *Symbol, LoryText *Name) {
  static thread_local std::string Buffer;
  Buffer.clear();
  bool Mangled = nonMicrosoftDemangle(Symbol->ref(), Buffer, /*CanHaveLeadingDot=*/true, /*ParseParams=*/false);
  *Name = Mangled ? StringRef(Buffer) : Symbol->ref();
}
