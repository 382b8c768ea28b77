// What the target and its C library offer.
#include "bridge.h"
#include "functions.h"
#include "versions.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

struct LoryTarget {
  LoryText Triple, Cpu;
  uint32_t VectorBits, VectorRegisters, PointerBytes;
  bool MaskedWords, MaskedBytes, HasHeap;
};

struct LorySurroundings {
  bool IsElf, IsRust, IsSystemCode, MustNotBlock;
};

// Kernels and firmware leave the red zone to interrupts, or the floating-point registers to programs.
static bool isSystemCode(const Function &F) {
  SmallVector<StringRef> Features;
  F.getFnAttribute("target-features").getValueAsString().split(Features, ',');
  Triple Target(versions::tripleOf(*F.getParent()));
  bool LacksFloats = Target.isAArch64() ? is_contained(Features, "-fp-armv8")
                                        : Target.getArch() == Triple::x86_64 &&
                                              (is_contained(Features, "-sse") || is_contained(Features, "-x87"));
  return F.getParent()->getCodeModel() == CodeModel::Kernel || F.hasFnAttribute(Attribute::NoRedZone) ||
         F.hasFnAttribute(Attribute::NoImplicitFloat) || LacksFloats;
}

static bool isRust(const Module &M) {
  const NamedMDNode *Producers = M.getNamedMetadata("llvm.ident");
  return Producers && any_of(Producers->operands(), [](const MDNode *Producer) {
           return cast<MDString>(Producer->getOperand(0))->getString().starts_with("rustc");
         });
}

// Whether F has the type of a signal handler, in a module that installs one.
static bool mayHandleSignals(const Function &F) {
  static constexpr StringLiteral Installers[] = {"signal", "sigaction", "sigset", "bsd_signal", "__sysv_signal"};
  return F.getReturnType()->isVoidTy() && (F.arg_size() == 1 || F.arg_size() == 3) &&
         F.getArg(0)->getType()->isIntegerTy(32) && F.hasAddressTaken() &&
         any_of(Installers, [&](StringRef Name) { return F.getParent()->getFunction(Name); });
}

// Whether F has a deadline, or may run while the allocator's lock is held.
static bool mustNotBlock(const Function *F) {
  Attribute::AttrKind RealTime = Attribute::getAttrKindFromName("sanitize_realtime");
  return (RealTime != Attribute::None && F->hasFnAttribute(RealTime)) || F->hasFnAttribute("interrupt") ||
         F->getCallingConv() == CallingConv::X86_INTR || F->hasFnAttribute(Attribute::AllocKind) || mayHandleSignals(*F);
}

extern "C" {

void lory_target(const LoryHost *Host, LoryTarget *Out) {
  const TargetTransformInfo &Info = Host->get<TargetIRAnalysis>();
  const TargetLibraryInfo &Library = Host->get<TargetLibraryAnalysis>();
  LLVMContext &Context = Host->F->getContext();
  Out->Triple = versions::tripleOf(*Host->F->getParent());
  Out->Cpu = Host->F->getFnAttribute("target-cpu").getValueAsString();
  Out->VectorBits = Info.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector).getFixedValue();
  Out->VectorRegisters = Info.getNumberOfRegisters(Info.getRegisterClassForType(true));
  Out->PointerBytes = Host->F->getDataLayout().getPointerSize();
  auto Masks = [&](unsigned Bits) {
    Type *Vector = FixedVectorType::get(Type::getIntNTy(Context, Bits), std::max(Out->VectorBits / Bits, 2u));
    return versions::hasMasks(Info, Vector);
  };
  Out->MaskedWords = Masks(32);
  Out->MaskedBytes = Masks(8);
  Out->HasHeap = Library.has(LibFunc_malloc) && Library.has(LibFunc_free);
}

void lory_surroundings(const LoryHost *Host, LorySurroundings *Out) {
  const Module &M = *Host->F->getParent();
  Out->IsElf = Triple(versions::tripleOf(M)).isOSBinFormatELF();
  Out->IsRust = isRust(M);
  Out->IsSystemCode = isSystemCode(*Host->F);
  Out->MustNotBlock = any_of(lory::withCallers(*Host->F), mustNotBlock);
}

// Whether the module has a meaning of its own for Name: a definition, a variable, or another prototype than C's.
bool lory_redefines(const LoryHost *Host, const LoryText *Name) {
  const GlobalValue *Known = Host->F->getParent()->getNamedValue(Name->ref());
  const auto *F = dyn_cast_or_null<Function>(Known);
  if (!F || !F->isDeclaration())
    return Known;
  const TargetLibraryInfo &Library = Host->get<TargetLibraryAnalysis>();
  LibFunc Id;
  return Library.getLibFunc(Name->ref(), Id) && !Library.getLibFunc(*F, Id);
}
}
