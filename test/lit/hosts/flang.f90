! Each way of declaring an array. flang runs the plugin twice, yet a nest gets one check.
!
! RUN: split-file %s %t.dir
! RUN: %plain-flang -O2 -ffp-contract=off %t.dir/kernels.f90 %t.dir/main.f90 -module-dir %t.dir -o %t.plain
! RUN: %stressed %flang -O2 -ffp-contract=off %t.dir/kernels.f90 %t.dir/main.f90 -module-dir %t.dir -o %t
! RUN: %passes %t | FileCheck %s --implicit-check-not=lory
!
! CHECK: lory: {{.*}}explicit_shape {{.*}} passed, depth 3
! CHECK: lory: {{.*}}assumed_shape {{.*}} passed, depth 2
! CHECK: lory: {{.*}}allocatable {{.*}} passed, depth 2
! CHECK: lory: {{.*}}visible_allocation {{.*}} passed, depth 2
! CHECK: lory: {{.*}}module_variable {{.*}} passed, depth 2
! CHECK: lory: {{.*}}member {{.*}} passed, depth 2
! CHECK: lory: {{.*}}lower_bounds {{.*}} passed, depth 2
! CHECK: lory: {{.*}}array_syntax {{.*}} passed, depth 2
! CHECK: lory: {{.*}}concurrent {{.*}} passed, depth 2

!--- kernels.f90
module kernels
  implicit none
  real(8), allocatable :: field(:, :), source(:, :)
  type grid
    integer :: n
    real(8), allocatable :: old(:, :), new(:, :)
  end type
contains
  subroutine explicit_shape(n, c, a, b)
    integer :: n, i, j, k
    real(8) :: c(n, n), a(n, n), b(n, n)
    do i = 1, n
      do j = 1, n
        do k = 1, n
          c(i, j) = c(i, j) + a(i, k) * b(k, j)
        end do
      end do
    end do
  end subroutine

  subroutine assumed_shape(c, a)
    real(8) :: c(:, :), a(:, :)
    integer :: i, j
    do i = 1, size(c, 1)
      do j = 1, size(c, 2)
        c(i, j) = c(i, j) + a(j, i)
      end do
    end do
  end subroutine

  subroutine allocatable(c, a)
    real(8), allocatable :: c(:, :), a(:, :)
    integer :: i, j
    do i = lbound(c, 1), ubound(c, 1)
      do j = lbound(c, 2), ubound(c, 2)
        c(i, j) = c(i, j) - a(j, i)
      end do
    end do
  end subroutine

  subroutine visible_allocation(n, c)
    integer :: n, i, j
    real(8), allocatable :: c(:, :)
    allocate (c(n, n))
    do i = 1, n
      do j = 1, n
        c(i, j) = 1d0 / (i + 2 * j)
      end do
    end do
  end subroutine

  subroutine module_variable(n)
    integer :: n, i, j
    do i = 2, n
      do j = 1, n
        field(i, j) = field(i - 1, j) + source(j, i)
      end do
    end do
  end subroutine

  subroutine member(g)
    type(grid) :: g
    integer :: i, j
    do i = 2, g%n - 1
      do j = 2, g%n - 1
        g%new(i, j) = g%old(i - 1, j) + g%old(i, j + 1)
      end do
    end do
  end subroutine

  subroutine lower_bounds(low, high, c)
    integer :: low, high, i, j
    real(8) :: c(low:high, 0:high - low)
    do i = low + 1, high
      do j = 1, high - low
        c(i, j) = (c(i - 1, j) + c(i, j - 1)) / 2
      end do
    end do
  end subroutine

  subroutine array_syntax(n, c, a)
    integer :: n
    real(8) :: c(n, n), a(n, n)
    c(2:n, 2:n) = c(2:n, 2:n) + a(1:n - 1, 2:n) * a(2:n, 1:n - 1)
  end subroutine

  subroutine concurrent(n, c, a)
    integer :: n, i, j
    real(8) :: c(n, n), a(n, n)
    do concurrent (i = 1:n, j = 1:n)
      c(i, j) = c(i, j) * a(j, i)
    end do
  end subroutine
end module

!--- main.f90
program main
  use kernels
  implicit none
  integer, parameter :: n = 13
  real(8), allocatable :: a(:, :), c(:, :), fresh(:, :)
  type(grid) :: g
  integer :: i
  a = reshape([(1d0 / i, i = 1, n * n)], [n, n])
  c = a + 1
  field = a
  source = c
  g = grid(n, a, c)
  call explicit_shape(n, c, a, source)
  call assumed_shape(c(2:9, 1:11), a)
  call allocatable(c, a)
  call visible_allocation(n, fresh)
  call module_variable(n)
  call member(g)
  call lower_bounds(-4, n - 5, a)
  call array_syntax(n, c, a)
  call concurrent(n, c, a)
  print '(z16)', a, c, fresh, field, g%new
end program
