// What LLVM's C API lacks. These functions answer questions and make the edits asked for; they decide nothing.
// src/ffi.rs mirrors the structures.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/IR/PassManager.h"

// Marks an outlined function that has not been cleaned up yet.
inline constexpr llvm::StringLiteral LoryOutlinedAttribute = "lory-outlined";

// Borrowed text.
struct LoryText {
  const char *Data = nullptr;
  size_t Size = 0;

  LoryText() = default;
  LoryText(llvm::StringRef Text) : Data(Text.data()), Size(Text.size()) {}
  llvm::StringRef ref() const { return {Data, Size}; }
};

// The function that a pass or analysis runs on.
struct LoryHost {
  llvm::Function *F;
  llvm::FunctionAnalysisManager *Analyses;

  template <typename Analysis> typename Analysis::Result &get() const {
    return Analyses->getResult<Analysis>(*F);
  }
};
