! Fortran counts a loop's trips beforehand, by a division, and its blocks start at 1.
!
! RUN: %plain-flang -O3 -mllvm -force-attribute=kernel_:noinline %s -o %t.plain
! RUN: %forced %flang -O3 -mllvm -force-attribute=kernel_:noinline %s -o %t -Rpass=lory 2>&1 | FileCheck %s --check-prefix=REMARK
! REMARK: unblocked, {{.*}}register-tiled
! RUN: %passes %t 53 7 | FileCheck %s
! RUN: %passes %t 48 1 | FileCheck %s
! RUN: %passes %t 5 64 | FileCheck %s
! CHECK: check passed, depth 3
subroutine kernel(n, nb, c, a, b)
  integer :: n, nb, i, j, k, jj, kk
  real(8) :: c(n, n), a(n, n), b(n, n)
  do jj = 1, n, nb
    do kk = 1, n, 48
      do j = jj, min(jj + nb - 1, n)
        do k = kk, min(kk + 47, n)
          do i = 1, n
            c(i, j) = c(i, j) + a(i, k) * b(k, j)
          end do
        end do
      end do
    end do
  end do
end subroutine

program main
  integer :: n, nb, i
  character(16) :: text
  real(8), allocatable :: a(:), b(:), c(:)
  call get_command_argument(1, text); read (text, *) n
  call get_command_argument(2, text); read (text, *) nb
  a = [(1d0 / i, i = 1, n * n)]
  b = [(1d0 / (mod(i, 13) + 3), i = 1, n * n)]
  c = a
  call kernel(n, nb, c, a, b)
  print '(z16)', c
end program
