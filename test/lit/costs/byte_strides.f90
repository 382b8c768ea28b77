! LLVM's vector loop over pointer arrays never runs, so vectors alone are a gain. Over assumed-shape arrays, flang
! makes a copy of the loop for contiguous data, which leaves nothing to gain.
!
! RUN: %flang -O3 --target=x86_64-linux-gnu -march=znver3 -S %s -o %t.s -Rpass=lory -Rpass-missed=lory 2>&1 | FileCheck %s
subroutine of_pointers(a, b, c, n)
  real, pointer :: a(:,:), b(:,:), c(:,:)
  integer, value :: n
  integer :: i, j
  ! CHECK: :[[@LINE+1]]:{{.*}} remark: vectorized 8 wide
  do j = 1, n
    do i = 1, n
      a(i,j) = b(i,j) / c(i,j)
    end do
  end do
end subroutine

subroutine of_assumed_shapes(a, b, c, n)
  real :: a(:,:), b(:,:), c(:,:)
  integer, value :: n
  integer :: i, j
  ! CHECK: :[[@LINE+1]]:{{.*}} remark: not optimized: {{.*}} (LLVM is expected to vectorize the inner loop)
  do j = 1, n
    do i = 1, n
      a(i,j) = b(i,j) / c(i,j)
    end do
  end do
end subroutine

! The source steps a pointer for each array. With many arrays and little arithmetic, that is much of its time.
subroutine of_many_pointers(u, v, p, u0, v0, p0, u1, v1, p1, alpha)
  real(8), dimension(:,:), pointer :: u, v, p, u0, v0, p0, u1, v1, p1
  real(8), value :: alpha
  integer :: i, j
  ! CHECK: :[[@LINE+1]]:{{.*}} remark: {{.*}}vectorized 4 wide
  do j = 1, 500
    do i = 1, 500
      u0(i,j) = u(i,j) + alpha * (u1(i,j) - 2 * u(i,j) + u0(i,j))
      v0(i,j) = v(i,j) + alpha * (v1(i,j) - 2 * v(i,j) + v0(i,j))
      p0(i,j) = p(i,j) + alpha * (p1(i,j) - 2 * p(i,j) + p0(i,j))
    end do
  end do
end subroutine
