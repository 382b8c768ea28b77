! The back end fuses a product and a sum across a call, but not across the loops that could replace it.
!
! REQUIRES: llvm22
! RUN: %flang -O3 -march=x86-64-v3 -ffp-contract=fast -S %s -o - | FileCheck %s
! CHECK: _FortranAAssign
! CHECK-NOT: vmulsd
! CHECK: vfmadd
subroutine shift(n, k, x, a, b, c)
  integer, intent(in) :: n, k
  real(8) :: x(k, n), a, b, c, product
  product = a * b
  x(2:k, :) = x(1:k - 1, :)
  c = product + c
end subroutine
