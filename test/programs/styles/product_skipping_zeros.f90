! A matrix product as old libraries write it. Idiom: assumed-size arrays with leading dimensions, and a
! test for zero around the innermost loop.
module skipping_zeros
  use iso_fortran_env
  implicit none
contains
  subroutine kernel_product(m, n, k, a, lda, b, ldb, c, ldc)
    integer, intent(in) :: m, n, k, lda, ldb, ldc
    real(real64), intent(in) :: a(lda, *), b(ldb, *)
    real(real64), intent(inout) :: c(ldc, *)
    integer :: i, j, l
    do j = 1, n
      do l = 1, k
        if (b(l, j) /= 0) then
          do i = 1, m
            c(i, j) = c(i, j) + b(l, j) * a(i, l)
          end do
        end if
      end do
    end do
  end subroutine

  subroutine print_hash(x)
    real(real64), intent(in) :: x(:, :)
    integer(int64) :: hash
    integer :: i, j
    hash = 0
    do j = 1, size(x, 2)
      do i = 1, size(x, 1)
        hash = ieor(ishftc(hash, 7), transfer(x(i, j), hash))
      end do
    end do
    print "(z16.16)", hash
  end subroutine

  subroutine fill(x)
    real(real64), intent(out) :: x(:, :)
    integer(int64), save :: state = 1
    integer :: i, j
    do j = 1, size(x, 2)
      do i = 1, size(x, 1)
        state = mod(state * 48271, 2147483647_int64)
        x(i, j) = real(mod(state, 19_int64), real64) / 17
      end do
    end do
  end subroutine
end module

program main
  use skipping_zeros
  implicit none
  integer, volatile :: sizes(6) = [0, 1, 2, 7, 33, 300]
  real(real64), allocatable :: a(:, :), b(:, :), c(:, :)
  integer :: which, n
  do which = 1, 6
    n = sizes(which)
    allocate(a(n + 1, n), b(n + 2, n), c(n + 3, n))
    call fill(a); call fill(b); call fill(c)
    !dir$ noinline
    call kernel_product(n, n, n, a, n + 1, b, n + 2, c, n + 3)
    call print_hash(c)
    deallocate(a, b, c)
  end do
end program
