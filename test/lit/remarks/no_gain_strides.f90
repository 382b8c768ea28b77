! LLVM vectorizes a loop over pointer arrays only if it can test all their strides, so the remark makes no promise.
!
! RUN: %flang -O3 --target=x86_64-linux-gnu -march=znver3 -S %s -o %t.s -Rpass-missed=lory 2>&1 | FileCheck %s
! CHECK: short of 1.4x: it is bound by memory traffic{{.*}} but its run-time strides may prevent that)
subroutine add(a, b, c, n)
  real(8), pointer :: a(:,:), b(:,:), c(:,:)
  integer, value :: n
  integer :: i, j
  do j = 1, n
    do i = 1, n
      a(i,j) = b(i,j) + c(i,j)
    end do
  end do
end subroutine
