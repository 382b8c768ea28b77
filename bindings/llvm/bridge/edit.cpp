// Edits that need LLVM's C++ utilities.
#include "bridge.h"
#include "versions.h"

#include "llvm-c/Core.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;

extern "C" {

// A gather if Address is a vector. Lanes that are off read as zero.
Value *lory_masked_load(IRBuilderBase *Builder, Type *Ty, Value *Address, uint32_t Alignment, Value *Mask) {
  Value *Zero = Constant::getNullValue(Ty);
  if (Address->getType()->isVectorTy())
    return Builder->CreateMaskedGather(Ty, Address, Align(Alignment), Mask, Zero);
  Value *Load = Builder->CreateMaskedLoad(Ty, Address, Align(Alignment), Mask, Zero);
  // LLVM 22's InstCombine merges the load with a select by the same mask. It does so at the select, past any store.
  return isa<Constant>(Mask) ? Load : Builder->CreateFreeze(Load);
}

Value *lory_masked_store(IRBuilderBase *Builder, Value *V, Value *Address, uint32_t Alignment, Value *Mask) {
  return Address->getType()->isVectorTy() ? Builder->CreateMaskedScatter(V, Address, Align(Alignment), Mask)
                                          : Builder->CreateMaskedStore(V, Address, Align(Alignment), Mask);
}

void lory_drop_poison_flags(Instruction *I) { I->dropPoisonGeneratingFlags(); }

void lory_extend_sign(ZExtInst *Extension) {
  ReplaceInstWithInst(Extension, new SExtInst(Extension->getOperand(0), Extension->getType()));
}

// With debug information, the verifier demands a location of calls, so line 0 stands in for none.
void lory_take_location(IRBuilderBase *Builder, const Instruction *From) {
  if (From->getDebugLoc())
    Builder->SetCurrentDebugLocation(From->getDebugLoc());
  else if (DISubprogram *Scope = From->getFunction()->getSubprogram(); Scope && !Builder->getCurrentDebugLocation())
    Builder->SetCurrentDebugLocation(DILocation::get(From->getContext(), 0, 0, Scope));
}

// Makes Count alias scopes in one new domain, which hold for one pass through the insertion point.
void lory_alias_scopes(IRBuilderBase *Builder, MDNode **Scopes, size_t Count) {
  MDBuilder Metadata(Builder->getContext());
  MDNode *Domain = Metadata.createAnonymousAliasScopeDomain("lory");
  for (size_t Index = 0; Index < Count; ++Index) {
    Scopes[Index] = Metadata.createAnonymousAliasScope(Domain);
    Builder->CreateNoAliasScopeDeclaration(MDNode::get(Builder->getContext(), Scopes[Index]));
  }
}

void lory_set_alias_scope(Instruction *Access, Metadata *Own, Metadata **Others, size_t Count) {
  Access->setMetadata(LLVMContext::MD_alias_scope, MDNode::get(Access->getContext(), Own));
  Access->setMetadata(LLVMContext::MD_noalias, MDNode::get(Access->getContext(), {Others, Count}));
}

MDNode *lory_access_group(LLVMContext *Context) { return MDNode::getDistinct(*Context, {}); }

void lory_set_access_group(Instruction *Access, MDNode *Group) {
  Access->setMetadata(LLVMContext::MD_access_group, Group);
}

bool lory_remove_loop_properties(const LoryHost *Host, const LoryText *Marker, const LoryText *Property) {
  // The latches of one loop must go on sharing their node.
  DenseMap<MDNode *, MDNode *> Stripped;
  for (BasicBlock &Block : *Host->F) {
    MDNode *Properties = Block.getTerminator()->getMetadata(LLVMContext::MD_loop);
    if (!Properties || !findOptionMDForLoopID(Properties, Marker->ref()))
      continue;
    MDNode *&Rest = Stripped[Properties];
    if (!Rest)
      Rest = makePostTransformationMetadata(Block.getContext(), Properties, {Marker->ref(), Property->ref()}, {});
    Block.getTerminator()->setMetadata(LLVMContext::MD_loop, Rest);
  }
  return !Stripped.empty();
}

// Adds a property to the loop of Latch. Its operand is Group if there is one, else Number unless negative.
void lory_add_loop_property(BasicBlock *Latch, const LoryText *Name, int32_t Number, MDNode *Group) {
  LLVMContext &Context = Latch->getContext();
  SmallVector<Metadata *> Parts{MDString::get(Context, Name->ref())};
  if (Group)
    Parts.push_back(Group);
  else if (Number >= 0)
    Parts.push_back(ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(Context), Number)));
  Instruction *Branch = Latch->getTerminator();
  MDNode *Old = Branch->getMetadata(LLVMContext::MD_loop);
  Branch->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(Context, Old, {}, {MDNode::get(Context, Parts)}));
}

void lory_set_branch_weights(Instruction *Branch, uint32_t Taken, uint32_t NotTaken) {
  Branch->setMetadata(LLVMContext::MD_prof, MDBuilder(Branch->getContext()).createBranchWeights(Taken, NotTaken));
}

// Puts one new block on all edges from the blocks From to To.
BasicBlock *lory_split_edges(BasicBlock **From, size_t Count, BasicBlock *To) {
  return SplitBlockPredecessors(To, {From, Count}, ".lory");
}

void lory_split_before(Instruction *First) {
  First->getParent()->splitBasicBlock(First, First->getParent()->getName() + ".split");
}

// From the end of Block on, Twin stands for Original.
void lory_merge_values(Instruction *Original, BasicBlock *Block, Value *Twin) {
  SSAUpdater Updater;
  Updater.Initialize(Original->getType(), "lory.merge");
  Updater.AddAvailableValue(Original->getParent(), Original);
  Updater.AddAvailableValue(Block, Twin);
  SmallVector<Use *> Uses(make_pointer_range(Original->uses()));
  for (Use *U : Uses)
    if (const auto *User = cast<Instruction>(U->getUser()); isa<PHINode>(User) || User->getParent() != Original->getParent())
      Updater.RewriteUse(*U);
  Updater.UpdateDebugValues(Original);
}

void lory_drop_lifetime_markers(Value *Slot) {
  for (User *U : make_early_inc_range(Slot->users()))
    if (auto *I = dyn_cast<Instruction>(U); I && I->isLifetimeStartOrEnd())
      I->eraseFromParent();
}

void lory_delete_blocks_after(BasicBlock *Last) {
  SmallVector<BasicBlock *> Doomed(make_pointer_range(make_range(++Last->getIterator(), Last->getParent()->end())));
  for (BasicBlock *Block : Doomed)
    Block->dropAllReferences();
  for (BasicBlock *Block : Doomed)
    Block->eraseFromParent();
}

// The declaration of a library's function. With IsWeak, a new one is null in a program that lacks the function.
Value *lory_library_function(Module *M, const LoryText *Name, FunctionType *Ty, bool IsWeak) {
  // A static of this name is another thing, and only its module knows the name.
  if (GlobalValue *Namesake = M->getNamedValue(Name->ref()); Namesake && Namesake->hasLocalLinkage())
    Namesake->setName(Name->ref() + ".local");
  if (GlobalValue *Known = M->getNamedValue(Name->ref()))
    return Known;
  return Function::Create(Ty, IsWeak ? GlobalValue::ExternalWeakLinkage : GlobalValue::ExternalLinkage, Name->ref(), M);
}

// Gives a call of a C function what the ABI asks for.
void lory_follow_c_convention(CallInst *Call) {
  if (const auto *Callee = dyn_cast<Function>(Call->getCalledOperand()))
    Call->setCallingConv(Callee->getCallingConv());
  Call->setDoesNotThrow();
  for (unsigned Index = 0; Index < Call->arg_size(); ++Index)
    if (Call->getArgOperand(Index)->getType()->isIntegerTy(32))
      Call->addParamAttr(Index, Attribute::SExt);
}

// The value that the binary operator or intrinsic Name ignores.
Constant *lory_identity(const LoryText *Name, Type *Ty) {
  for (unsigned Opcode = Instruction::BinaryOpsBegin; Opcode < Instruction::BinaryOpsEnd; ++Opcode)
    if (Name->ref() == Instruction::getOpcodeName(Opcode))
      return ConstantExpr::getBinOpIdentity(Opcode, Ty);
  return ConstantExpr::getIntrinsicIdentity(LLVMLookupIntrinsicID(Name->Data, Name->Size), Ty);
}

uint32_t lory_bit_width(Type *Ty) { return Ty->getPrimitiveSizeInBits().getFixedValue(); }

bool lory_verify(const Function *F) { return !verifyFunction(*F, &errs()); }
}
