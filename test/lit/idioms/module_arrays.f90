! LLVM moves some reads of a descriptor out of the nest and not others. They still give one array.
!
! RUN: mkdir -p %t.modules
! RUN: %plain-flang -O3 -ffp-contract=off -J %t.modules %s -o %t.plain
! RUN: %stressed %flang -O3 -ffp-contract=off -J %t.modules %s -o %t
! RUN: %passes %t
module grids
  real(8), allocatable :: old(:, :), new(:, :)
  integer :: n
contains
  subroutine kernel(steps)
    integer :: steps, step, i, j
    do step = 1, steps
      do j = 2, n - 1
        do i = 2, n - 1
          new(i, j) = (old(i - 1, j) + old(i, j + 1)) / 3
        end do
      end do
      old(2:n - 1, 2:n - 1) = new(2:n - 1, 2:n - 1)
    end do
  end subroutine
end module

program main
  use grids
  integer :: i
  n = 20 + command_argument_count()
  old = reshape([(real(i, 8), i = 1, n * n)], [n, n])
  new = old
  !dir$ noinline
  call kernel(3)
  print *, old
end program
