// Facts about single values.
#include "bridge.h"
#include "versions.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

extern "C" bool lory_keeps_own_state(const LoryHost *Host, const CallBase *Call);

// As `Library` and `Precision` in function.rs.
enum class LoryLibrary : uint8_t { None, SquareRoot, Exponential, Math, Other };
enum class LoryPrecision : uint8_t { Exact, Excess, FlushedInVectors };

struct LoryValue {
  LoryText Opcode, Callee, Predicate;
  int64_t Constant;
  uint64_t Bytes;
  uint32_t Bits, Align, Field, OptionalFlags, SignificantBits;
  LoryLibrary Library;
  LoryPrecision Precision;
  bool IsInt, IsFloat, IsPointer, IsVoid, IsSized, IsVector, IsConstantInt, IsConstantMemory;
  bool NoSignedWrap, NonNegative, Disjoint, Reassociable, Simple, Speculatable, Widens;
  bool HasFma, Contracts, ThreadBound;
  bool Returns, ReadsArguments, WritesArguments, WritesErrno, ReadsOther, WritesOther, KeepsState;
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

// A function that the module defines is the user's own, whatever its name.
static const Function *externalCallee(const CallBase &Call) {
  const Function *Callee = Call.getCalledFunction();
  return Callee && Callee->isDeclarationForLinker() ? Callee : nullptr;
}

static LoryLibrary libraryFunction(const TargetLibraryInfo &Library, const CallBase &Call) {
  LibFunc Known;
  if (!externalCallee(Call) || !Library.getLibFunc(Call, Known) || !Library.has(Known))
    return LoryLibrary::None;
  if (is_contained({LibFunc_sqrt, LibFunc_sqrtf, LibFunc_sqrtl}, Known))
    return LoryLibrary::SquareRoot;
  if (is_contained({LibFunc_exp, LibFunc_expf, LibFunc_expl, LibFunc_exp2, LibFunc_exp2f, LibFunc_exp2l}, Known))
    return LoryLibrary::Exponential;
  bool TakesNumbers = none_of(Call.args(), [](const Use &Argument) { return Argument->getType()->isPointerTy(); });
  return TakesNumbers && Call.getType()->isFloatingPointTy() ? LoryLibrary::Math : LoryLibrary::Other;
}

// The compiler's run-time library has the slow paths of complex arithmetic. They get no attributes, and
// TargetLibraryInfo lacks them, so this applies its test: a declaration, a reserved name and the prototype.
// Where the ABI returns the result through `sret`, the prototype differs.
static bool isComplexArithmetic(const CallBase &Call) {
  static constexpr StringLiteral Names[] = {"__mulsc3", "__muldc3", "__divsc3", "__divdc3"};
  const Function *Callee = externalCallee(Call);
  auto IsPart = [](const Use &Argument) { return Argument->getType()->isFloatingPointTy(); };
  return Callee && is_contained(Names, Callee->getName()) && Call.arg_size() == 4 && all_of(Call.args(), IsPart) &&
         !Call.getType()->isVoidTy();
}

// Whether a copy of Call would give something else in another function.
static bool isBoundToFrame(const CallBase &Call) {
  const AttributeList &Attributes = Call.getAttributes();
  return Call.hasFnAttr(Attribute::ReturnsTwice) || Attributes.hasAttrSomewhere(Attribute::InAlloca) ||
         Attributes.hasAttrSomewhere(Attribute::SwiftError) ||
         is_contained({Intrinsic::frameaddress, Intrinsic::returnaddress, Intrinsic::addressofreturnaddress,
                       Intrinsic::sponentry, Intrinsic::localaddress, Intrinsic::read_register},
                      Call.getIntrinsicID());
}

// Any other function might read a thread-local variable, or ask which thread it is on.
static bool isSameOnAnyThread(const CallBase &Call, LoryLibrary Library) {
  if (Intrinsic::ID Id = Call.getIntrinsicID())
    return Id != Intrinsic::threadlocal_address && Id != Intrinsic::thread_pointer;
  return (Library != LoryLibrary::None && Library != LoryLibrary::Other) || isComplexArithmetic(Call);
}

static MemoryEffects effectsOf(const CallBase &Call) {
  MemoryEffects Effects = isComplexArithmetic(Call) ? MemoryEffects::none() : Call.getMemoryEffects();
  // The ABI makes these accesses, whatever is said of the callee's body.
  if (Call.hasByValArgument())
    Effects |= MemoryEffects::argMemOnly(ModRefInfo::Ref);
  if (Call.hasStructRetAttr())
    Effects |= MemoryEffects::argMemOnly(ModRefInfo::Mod);
  return Effects;
}

// A vector of pointers, or a pointer of another address space.
static bool isForeignPointer(const Use &Argument) {
  Type *Ty = Argument->getType();
  return Ty->isPtrOrPtrVectorTy() && (Ty->isVectorTy() || Ty->getPointerAddressSpace() != 0);
}

static void describeCall(const LoryHost &Host, const CallBase &Call, LoryValue &Out) {
  if (const Function *Callee = Call.getCalledFunction())
    Out.Callee = Callee->isIntrinsic() && Callee->getIntrinsicID() ? Intrinsic::getBaseName(Callee->getIntrinsicID())
                                                                   : Callee->getName();
  Out.Library = libraryFunction(Host.get<TargetLibraryAnalysis>(), Call);
  Out.ThreadBound |= !isSameOnAnyThread(Call, Out.Library);
  const auto *Bulk = dyn_cast<MemIntrinsic>(&Call);
  Out.Simple = !Call.isInlineAsm() && !Call.isConvergent() && !Call.cannotDuplicate() && !Call.isMustTailCall() &&
               !Call.isStrictFP() && !Call.hasOperandBundles() && !(Bulk && Bulk->isVolatile()) && !isBoundToFrame(Call);
  Out.Returns = (Call.willReturn() && Call.doesNotThrow()) || isComplexArithmetic(Call);
  Out.Widens = isTriviallyVectorizable(Call.getIntrinsicID()) && !Call.getType()->isStructTy();
  MemoryEffects Effects = effectsOf(Call);
  ModRefInfo Errno = versions::takeErrno(Call, Out.Library != LoryLibrary::None, Effects);
  // What a foreign pointer leads to may be any memory of the default address space.
  MemoryEffects Other = any_of(Call.args(), isForeignPointer) ? Effects : Effects.getWithoutLoc(IRMemLocation::ArgMem);
  Out.ReadsArguments = isRefSet(Effects.getModRef(IRMemLocation::ArgMem));
  Out.WritesArguments = isModSet(Effects.getModRef(IRMemLocation::ArgMem));
  Out.WritesErrno = isModSet(Errno);
  Out.ReadsOther = isRefSet(Other.getModRef()) || isRefSet(Errno);
  Out.WritesOther = isModSet(Other.getModRef());
  Out.KeepsState = Out.WritesOther && Out.Returns && lory_keeps_own_state(&Host, &Call);
}

// How the target treats the values of the floating-point type Ty that I takes or gives.
static LoryPrecision precisionOf(const LoryHost &Host, const Instruction &I, Type *Ty) {
  const TargetTransformInfo &Info = Host.get<TargetIRAnalysis>();
  bool OnlyMoves = isa<LoadInst, StoreInst, PHINode, SelectInst, BitCastInst>(I);
  if (Ty->is16bitFPTy())
    return Info.isTypeLegal(Ty) || OnlyMoves || isa<FPExtInst>(I) ? LoryPrecision::Exact : LoryPrecision::Excess;
  if (!Ty->isFloatTy() && !Ty->isDoubleTy())
    return LoryPrecision::Exact;
  // Without SSE for the type, x86 uses the x87, where even a move quiets a signalling NaN.
  constexpr unsigned SseBits = 128;
  if (Triple(I.getModule()->getTargetTriple()).isX86() &&
      !Info.isTypeLegal(FixedVectorType::get(Ty, SseBits / Ty->getScalarSizeInBits())))
    return LoryPrecision::Excess;
  // NEON, the one such unit, has no vectors of doubles.
  bool MayFlush = Ty->isFloatTy() && !OnlyMoves && Info.isFPVectorizationPotentiallyUnsafe() &&
                  Info.isTypeLegal(FixedVectorType::get(Ty, 4));
  if (!MayFlush || (isa<FPMathOperator>(I) && I.isFast()))
    return LoryPrecision::Exact;
  bool ScalarsFlush = Host.F->getDenormalMode(Ty->getFltSemantics()) == DenormalMode::getPreserveSign();
  return ScalarsFlush ? LoryPrecision::Exact : LoryPrecision::FlushedInVectors;
}

// Without an instruction for it, llvm.fma costs a library call.
static bool hasFma(const LoryHost &Host, Type *Ty) {
  IntrinsicCostAttributes Fma(Intrinsic::fma, Ty, {Ty, Ty, Ty});
  return Host.get<TargetIRAnalysis>().getIntrinsicInstrCost(Fma, TargetTransformInfo::TCK_RecipThroughput) <
         TargetTransformInfo::TCC_Expensive;
}

static void describeRounding(const LoryHost &Host, const Instruction &I, LoryValue &Out) {
  for (Type *Ty : {I.getType(), I.getNumOperands() ? I.getOperand(0)->getType() : I.getType()})
    if (Ty->isFPOrFPVectorTy())
      Out.Precision = std::max(Out.Precision, precisionOf(Host, I, Ty->getScalarType()));
  bool IsProductOrSum = is_contained({Instruction::FMul, Instruction::FAdd, Instruction::FSub}, I.getOpcode());
  bool Contracts = IsProductOrSum && I.hasAllowContract() && !I.hasAllowReassoc();
  const auto *Call = dyn_cast<IntrinsicInst>(&I);
  if (Contracts || (Call && Call->getIntrinsicID() == Intrinsic::fmuladd))
    Out.HasFma = hasFma(Host, I.getType()->getScalarType());
  Out.Contracts = Contracts && Out.HasFma;
}

// From the first one of the significand to the last.
static uint32_t significantBits(const APFloat &Number) {
  if (!Number.isFiniteNonZero())
    return 0;
  unsigned Precision = APFloat::semanticsPrecision(Number.getSemantics());
  return Precision - std::min(Number.bitcastToAPInt().countr_zero(), Precision - 1);
}

static void describeInstruction(const LoryHost &Host, Instruction &I, LoryValue &Out) {
  describeRounding(Host, I, Out);
  Out.ThreadBound = any_of(I.operands(), [](const Use &Operand) {
    return isa<Constant>(Operand) && cast<Constant>(Operand)->isThreadDependent();
  });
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
  const auto *Number = dyn_cast<ConstantFP>(V);
  Out.SignificantBits = Number && Out.IsFloat ? significantBits(Number->getValueAPF()) : UINT32_MAX;
  if (const auto *Global = dyn_cast<GlobalVariable>(V))
    Out.IsConstantMemory = Global->isConstant() && Global->hasDefinitiveInitializer();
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
