! The new loops are for a unit stride, and an assumed-shape array may have any.
!
! RUN: split-file %s %t.dir
! RUN: %plain-flang -O2 %t.dir/kernel.f90 %t.dir/main.f90 -o %t.plain
! RUN: %stressed %flang -O2 %t.dir/kernel.f90 %t.dir/main.f90 -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
! RUN: %passes %t 1
! RUN: %fails %t 2
! RUN: %fails %t -1
! CHECK: the new loops run where: {{.*}}strides fit the element size

!--- kernel.f90
subroutine kernel(a)
  real(8), intent(inout) :: a(:, :)
  integer :: i, j
  do i = 1, size(a, 1)
    do j = 2, size(a, 2)
      a(i, j) = a(i, j) + a(i, j - 1)
    end do
  end do
end subroutine

!--- main.f90
program main
  interface
    subroutine kernel(a)
      real(8), intent(inout) :: a(:, :)
    end subroutine
  end interface
  real(8) :: a(60, 12)
  character(8) :: text
  integer :: i, step
  call get_command_argument(1, text)
  read (text, *) step
  a = reshape([(1d0 / i, i = 1, size(a))], shape(a))
  call kernel(a(20:20 + 15 * step:step, :))
  print *, a
end program
