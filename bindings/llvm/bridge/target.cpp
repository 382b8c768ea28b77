// What the target and its C library offer.
#include "bridge.h"
#include "versions.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"

using namespace llvm;

struct LoryTarget {
  LoryText Triple, Cpu;
  uint32_t VectorBits, VectorRegisters, PointerBytes;
  bool MaskedWords, MaskedBytes, HasHeap;
};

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
}
