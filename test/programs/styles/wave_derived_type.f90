! A membrane that swings. Idiom: allocatable members of a derived type, a type-bound procedure, and
! do concurrent.
module membranes
  use iso_fortran_env
  implicit none
  type membrane
    integer :: n
    real(real64) :: stiffness
    real(real64), allocatable :: height(:, :), speed(:, :)
  contains
    procedure :: advance => kernel_advance
  end type
contains
  subroutine kernel_advance(self, steps)
    class(membrane), intent(inout) :: self
    integer, intent(in) :: steps
    integer :: step, i, j
    do step = 1, steps
      do concurrent (j = 1:self%n, i = 1:self%n)
        self%speed(i, j) = self%speed(i, j) + self%stiffness * (self%height(i - 1, j) + self%height(i + 1, j) &
          + self%height(i, j - 1) + self%height(i, j + 1) - 4 * self%height(i, j))
      end do
      do concurrent (j = 1:self%n, i = 1:self%n)
        self%height(i, j) = self%height(i, j) + self%speed(i, j)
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
  use membranes
  implicit none
  integer, volatile :: sizes(6) = [0, 1, 2, 7, 33, 600]
  type(membrane) :: drum
  integer :: which, n
  do which = 1, 6
    n = sizes(which)
    drum%n = n
    drum%stiffness = 0.125
    allocate(drum%height(0:n + 1, 0:n + 1), drum%speed(n, n))
    call fill(drum%height); call fill(drum%speed)
    !dir$ noinline
    call drum%advance(20)
    call print_hash(drum%height)
    deallocate(drum%height, drum%speed)
  end do
end program
