! An assignment between sections gives the library's result, and calls it only where the order of a copy cannot.
!
! REQUIRES: llvm22
! RUN: rm -rf %t.d && mkdir %t.d && cd %t.d
! RUN: echo 'void __real__FortranAAssign(void *, void *, void *, int); int puts(const char *); \
! RUN:   void __wrap__FortranAAssign(void *a, void *b, void *c, int d) { puts("library"); __real__FortranAAssign(a, b, c, d); }' > spy.c
! RUN: %plain-clang -c spy.c
! RUN: %plain-flang -O2 %s spy.o -Wl,--wrap=_FortranAAssign -o plain && ./plain > plain.out
! RUN: %flang -O2 %s spy.o -Wl,--wrap=_FortranAAssign -o lory && ./lory > lory.out
! RUN: diff -I library plain.out lory.out
! RUN: grep library plain.out | count 8
! RUN: grep library lory.out | count 2
subroutine copy(n, q, from, to, length, step, other_step)
  integer, intent(in) :: n, from, to, length, step, other_step
  real(8), intent(inout) :: q(n, n, 3)
  q(to:to + (length - 1) * step:step, :, 2:3) = q(from:from + (length - 1) * other_step:other_step, :, 2:3)
end subroutine

subroutine copy_planes(n, q, from, to)
  integer, intent(in) :: n, from, to
  real(8), intent(inout) :: q(n, n, 3)
  q(:, :, to:to + 1) = q(:, :, from:from + 1)
end subroutine

program main
  integer, parameter :: n = 40
  real(8) :: q(n, n, 3)
  integer :: i, j, k, trial
  integer, volatile :: cases(5, 6) = reshape([1,3,5,1,1, 3,1,5,1,1, 2,9,30,1,1, 9,2,10,2,2, 1,2,10,2,3, 20,11,10,-1,1], [5, 6])
  do trial = 1, 8
    do concurrent (i = 1:n, j = 1:n, k = 1:3)
      q(i, j, k) = i + n * (j + n * k)
    end do
    if (trial <= 6) then
      call copy(n, q, cases(1, trial), cases(2, trial), cases(3, trial), cases(4, trial), cases(5, trial))
    else
      call copy_planes(n, q, trial - 6, 9 - trial)
    end if
    print '(10f7.0)', q
  end do
end program
