! LLVM makes the parity of a counter a flag that each iteration flips. Subscripts that use it stay exact.
! flang 19 leaves a signed remainder there, whose counter is no part of the length of a row.
!
! RUN: %plain-flang -O3 -ffp-contract=off %s -o %t.plain
! RUN: env 'LORY_OPTIONS=-lory-stress -lory-codegen-emit-rtc-print -lory-print-scops -lory-only-func=kernel_' \
! RUN:   %flang -O3 -ffp-contract=off %s -o %t 2>&1 | FileCheck %s --implicit-check-not=MayWrite
! CHECK: in 'kernel_':
! CHECK: MustWrite
! RUN: %passes %t
subroutine kernel(n, a)
  integer :: n, colour, i, j
  real(8) :: a(0:n + 1, 0:n + 1)
  do colour = 0, 1
    do j = 1, n
      do i = 1 + mod(j + colour, 2), n, 2
        a(i, j) = (a(i - 1, j) + a(i, j + 1)) / 3
      end do
    end do
  end do
end subroutine

program main
  integer :: n
  real(8) :: a(400)
  a = [(1d0 / i, i = 1, 400)]
  do n = 17, 18 + command_argument_count()
    !dir$ noinline
    call kernel(n, a)
  end do
  print *, a
end program
