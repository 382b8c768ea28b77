// All that differs between the versions of LLVM. The other files are written against these names.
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

#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

namespace versions {
using namespace llvm;

#if LLVM_VERSION_MAJOR >= 20

using OffsetTerms = SmallMapVector<Value *, APInt, 4>;

inline bool isMachineType(const Type *Ty) { return Ty->isX86_AMXTy() || Ty->isTargetExtTy(); }
inline bool isScalarOperand(Intrinsic::ID Id, unsigned At) { return isVectorIntrinsicWithScalarOpAtArg(Id, At, nullptr); }
inline bool isOverloaded(Intrinsic::ID Id, int At) { return isVectorIntrinsicWithOverloadTypeAtArg(Id, At, nullptr); }

inline void diagnose(LLVMContext &Context, StringRef Message, DiagnosticSeverity Severity) {
  Context.diagnose(DiagnosticInfoGeneric(Message, Severity));
}

constexpr bool RunsInFullLink = true;
inline bool precedesFullLto(ThinOrFullLTOPhase Phase) { return Phase == ThinOrFullLTOPhase::FullLTOPreLink; }

#else

using OffsetTerms = MapVector<Value *, APInt>;

inline bool isMachineType(const Type *Ty) { return Ty->isX86_AMXTy() || Ty->isX86_MMXTy() || Ty->isTargetExtTy(); }
inline bool isScalarOperand(Intrinsic::ID Id, unsigned At) { return isVectorIntrinsicWithScalarOpAtArg(Id, At); }
inline bool isOverloaded(Intrinsic::ID Id, int At) { return isVectorIntrinsicWithOverloadTypeAtArg(Id, At); }

// This is the only kind that every host prints as a plain message.
inline void diagnose(LLVMContext &Context, StringRef Message, DiagnosticSeverity Severity) {
  Context.diagnose(DiagnosticInfoInlineAsm(Message, Severity));
}

// That pipeline has no extension point before its vectorizers.
constexpr bool RunsInFullLink = false;
inline bool precedesFullLto() { return false; }

#endif

#if LLVM_VERSION_MAJOR >= 21

inline StringRef tripleOf(const Module &M) { return M.getTargetTriple().str(); }
inline int64_t valueOf(InstructionCost Cost) { return Cost.getValue(); }

inline bool hasMasks(const TargetTransformInfo &Info, Type *Vector) {
  return Info.isLegalMaskedLoad(Vector, Align(1), 0) && Info.isLegalMaskedStore(Vector, Align(1), 0);
}

#else

inline StringRef tripleOf(const Module &M) { return M.getTargetTriple(); }
inline int64_t valueOf(InstructionCost Cost) { return *Cost.getValue(); }

inline bool hasMasks(const TargetTransformInfo &Info, Type *Vector) {
  return Info.isLegalMaskedLoad(Vector, Align(1)) && Info.isLegalMaskedStore(Vector, Align(1));
}

#endif

#if LLVM_VERSION_MAJOR >= 22

inline SCEVExpander expander(ScalarEvolution &Evolution) { return SCEVExpander(Evolution, "last"); }
inline void findRecords(Value *V, SmallVectorImpl<DbgVariableRecord *> &Records) { findDbgUsers(V, Records); }

inline InstructionCost maskedCost(const TargetTransformInfo &Info, bool IsStore, Type *Vector, Align Alignment) {
  MemIntrinsicCostAttributes Access(IsStore ? Intrinsic::masked_store : Intrinsic::masked_load, Vector, Alignment, 0);
  return Info.getMemIntrinsicInstrCost(Access, TargetTransformInfo::TCK_RecipThroughput);
}

// Returns what Call does to errno, and takes that out of Effects.
inline ModRefInfo takeErrno(const CallBase &, bool, MemoryEffects &Effects) {
  ModRefInfo Errno = Effects.getModRef(IRMemLocation::ErrnoMem);
  Effects = Effects.getWithoutLoc(IRMemLocation::ErrnoMem);
  return Errno;
}

#else

inline SCEVExpander expander(ScalarEvolution &Evolution) {
  return SCEVExpander(Evolution, Evolution.getDataLayout(), "last");
}

inline void findRecords(Value *V, SmallVectorImpl<DbgVariableRecord *> &Records) {
  SmallVector<DbgVariableIntrinsic *> Intrinsics;
  findDbgUsers(Intrinsics, V, &Records);
}

inline InstructionCost maskedCost(const TargetTransformInfo &Info, bool IsStore, Type *Vector, Align Alignment) {
  return Info.getMaskedMemoryOpCost(IsStore ? Instruction::Store : Instruction::Load, Vector, Alignment, 0);
}

// libm's functions are said to write any memory here, and not only errno. lgamma does write more.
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
