// All that differs between LLVM 19 and LLVM 22. The other files are written against these names.
#pragma once

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

// The other version lacks these tables. While they are weak, the plugin loads there, and can say what is wrong.
asm(".weak _ZTVN4llvm21DiagnosticInfoGenericE, _ZTVN4llvm21SimpleCaptureAnalysisE, _ZTVN4llvm17SimpleCaptureInfoE");

namespace versions {
using namespace llvm;

#if LLVM_VERSION_MAJOR >= 22

using OffsetTerms = SmallMapVector<Value *, APInt, 4>;

inline StringRef tripleOf(const Module &M) { return M.getTargetTriple().str(); }
inline bool isMachineType(const Type *Ty) { return Ty->isX86_AMXTy() || Ty->isTargetExtTy(); }
inline bool isScalarOperand(Intrinsic::ID Id, unsigned At) { return isVectorIntrinsicWithScalarOpAtArg(Id, At, nullptr); }
inline bool isOverloaded(Intrinsic::ID Id, int At) { return isVectorIntrinsicWithOverloadTypeAtArg(Id, At, nullptr); }
inline SCEVExpander expander(ScalarEvolution &Evolution) { return SCEVExpander(Evolution, "last"); }
inline void findRecords(Value *V, SmallVectorImpl<DbgVariableRecord *> &Records) { findDbgUsers(V, Records); }

inline bool hasMasks(const TargetTransformInfo &Info, Type *Vector) {
  return Info.isLegalMaskedLoad(Vector, Align(1), 0) && Info.isLegalMaskedStore(Vector, Align(1), 0);
}

constexpr bool RunsInFullLink = true;
inline bool precedesFullLto(ThinOrFullLTOPhase Phase) { return Phase == ThinOrFullLTOPhase::FullLTOPreLink; }

inline int64_t valueOf(InstructionCost Cost) { return Cost.getValue(); }

inline InstructionCost maskedCost(const TargetTransformInfo &Info, bool IsStore, Type *Vector, Align Alignment) {
  MemIntrinsicCostAttributes Access(IsStore ? Intrinsic::masked_store : Intrinsic::masked_load, Vector, Alignment, 0);
  return Info.getMemIntrinsicInstrCost(Access, TargetTransformInfo::TCK_RecipThroughput);
}

inline void diagnose(LLVMContext &Context, StringRef Message, DiagnosticSeverity Severity) {
  Context.diagnose(DiagnosticInfoGeneric(Message, Severity));
}

// Returns what Call does to errno, and takes that out of Effects.
inline ModRefInfo takeErrno(const CallBase &, bool, MemoryEffects &Effects) {
  ModRefInfo Errno = Effects.getModRef(IRMemLocation::ErrnoMem);
  Effects = Effects.getWithoutLoc(IRMemLocation::ErrnoMem);
  return Errno;
}

#else

using OffsetTerms = MapVector<Value *, APInt>;

inline StringRef tripleOf(const Module &M) { return M.getTargetTriple(); }
inline bool isMachineType(const Type *Ty) { return Ty->isX86_AMXTy() || Ty->isX86_MMXTy() || Ty->isTargetExtTy(); }
inline bool isScalarOperand(Intrinsic::ID Id, unsigned At) { return isVectorIntrinsicWithScalarOpAtArg(Id, At); }
inline bool isOverloaded(Intrinsic::ID Id, int At) { return isVectorIntrinsicWithOverloadTypeAtArg(Id, At); }
inline SCEVExpander expander(ScalarEvolution &Evolution) {
  return SCEVExpander(Evolution, Evolution.getDataLayout(), "last");
}

inline void findRecords(Value *V, SmallVectorImpl<DbgVariableRecord *> &Records) {
  SmallVector<DbgVariableIntrinsic *> Intrinsics;
  findDbgUsers(Intrinsics, V, &Records);
}

inline bool hasMasks(const TargetTransformInfo &Info, Type *Vector) {
  return Info.isLegalMaskedLoad(Vector, Align(1)) && Info.isLegalMaskedStore(Vector, Align(1));
}

// That pipeline has no extension point before its vectorizers.
constexpr bool RunsInFullLink = false;
inline bool precedesFullLto() { return false; }

inline int64_t valueOf(InstructionCost Cost) { return *Cost.getValue(); }

inline InstructionCost maskedCost(const TargetTransformInfo &Info, bool IsStore, Type *Vector, Align Alignment) {
  return Info.getMaskedMemoryOpCost(IsStore ? Instruction::Store : Instruction::Load, Vector, Alignment, 0);
}

// This is the only kind that every host prints as a plain message.
inline void diagnose(LLVMContext &Context, StringRef Message, DiagnosticSeverity Severity) {
  Context.diagnose(DiagnosticInfoInlineAsm(Message, Severity));
}

// errno is no location of its own here: libm's functions are said to write any memory. lgamma does write more.
inline ModRefInfo takeErrno(const CallBase &Call, bool IsLibrary, MemoryEffects &Effects) {
  auto IsNumber = [](const Use &Argument) { return !Argument->getType()->isPointerTy(); };
  bool IsMath = IsLibrary && Call.getType()->isFloatingPointTy() && all_of(Call.args(), IsNumber) &&
                !Call.getCalledFunction()->getName().contains("gamma");
  if (!IsMath || !Effects.onlyWritesMemory() || Effects.doesNotAccessMemory())
    return ModRefInfo::NoModRef;
  Effects = MemoryEffects::none();
  return ModRefInfo::Mod;
}

#endif
} // namespace versions
