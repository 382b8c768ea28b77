// Replaces an access to several packed fields by one for each.
#include "bridge.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

// The place of a field that starts `Shift` bits into the integer `Whole` accesses.
std::pair<Value *, Align> placeOf(IRBuilder<> &Builder, Instruction *Whole, Type *Field, unsigned Shift) {
  unsigned Below = Shift / 8, Above = (getLoadStoreType(Whole)->getIntegerBitWidth() - Field->getIntegerBitWidth()) / 8 - Below;
  unsigned Offset = Whole->getModule()->getDataLayout().isLittleEndian() ? Below : Above;
  return {Builder.CreateConstInBoundsGEP1_32(Builder.getInt8Ty(), getLoadStorePointerOperand(Whole), Offset),
          commonAlignment(getLoadStoreAlignment(Whole), Offset)};
}

// These hold of any part of an access.
constexpr unsigned OfParts[] = {LLVMContext::MD_alias_scope, LLVMContext::MD_noalias, LLVMContext::MD_access_group};

} // namespace

extern "C" {

// Erases Field, and with the last field Whole.
void lory_load_field(LoadInst *Whole, Instruction *Field, unsigned Shift) {
  IRBuilder<> Builder(Whole);
  auto [Address, Alignment] = placeOf(Builder, Whole, Field->getType(), Shift);
  LoadInst *Part = Builder.CreateAlignedLoad(Field->getType(), Address, Alignment);
  Part->copyMetadata(*Whole, OfParts);
  Field->replaceAllUsesWith(Part);
  RecursivelyDeleteTriviallyDeadInstructions(Field);
}

void lory_store_field(StoreInst *Whole, Value *Field, unsigned Shift) {
  IRBuilder<> Builder(Whole);
  auto [Address, Alignment] = placeOf(Builder, Whole, Field->getType(), Shift);
  Builder.CreateAlignedStore(Field, Address, Alignment)->copyMetadata(*Whole, OfParts);
}

// And what only computed its value.
void lory_erase_store(StoreInst *Store) {
  Value *Stored = Store->getValueOperand();
  Store->eraseFromParent();
  RecursivelyDeleteTriviallyDeadInstructions(Stored);
}
}
