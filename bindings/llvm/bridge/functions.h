// What the files that add functions to a module share.
#pragma once

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/InstrTypes.h"

namespace lory {

// An internal function without a body, which is compiled, hardened and instrumented as Model is.
llvm::Function *createFunctionLike(llvm::Function &Model, llvm::FunctionType *Ty, const llvm::Twine &Name);

// Erases New, which has just been outlined, if an earlier outlined function equals it. Returns the one that stays.
llvm::Function *replaceByTwin(llvm::Function *New);

// The direct calls of F, also through its aliases.
llvm::SmallVector<llvm::CallBase *> callsOf(llvm::Function &F);

// F, and each function of its module from which direct calls lead to it.
llvm::SetVector<llvm::Function *> withCallers(llvm::Function &F);

} // namespace lory
