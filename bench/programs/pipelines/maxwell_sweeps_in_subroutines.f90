! A transverse magnetic wave. Idiom: each half of a step is a subroutine, which LLVM does not inline.
! flags: -mllvm -inline-threshold=0
module workload
  implicit none
contains
  subroutine update_magnetic(n, e, hx, hy)
    integer, intent(in) :: n
    real(8), intent(in) :: e(n,n)
    real(8), intent(inout) :: hx(n,n), hy(n,n)
    integer :: i, j
    do j = 1, n - 1
      do i = 1, n - 1
        hx(i,j) = hx(i,j) - 0.5d0 * (e(i,j+1) - e(i,j))
        hy(i,j) = hy(i,j) + 0.5d0 * (e(i+1,j) - e(i,j))
      end do
    end do
  end subroutine

  subroutine update_electric(n, e, hx, hy)
    integer, intent(in) :: n
    real(8), intent(inout) :: e(n,n)
    real(8), intent(in) :: hx(n,n), hy(n,n)
    integer :: i, j
    do j = 2, n - 1
      do i = 2, n - 1
        e(i,j) = e(i,j) + 0.5d0 * ((hy(i,j) - hy(i-1,j)) - (hx(i,j) - hx(i,j-1)))
      end do
    end do
  end subroutine

  subroutine maxwell_kernel(n, steps, e, hx, hy)
    integer, intent(in) :: n, steps
    real(8), intent(inout) :: e(n,n), hx(n,n), hy(n,n)
    integer :: t
    do t = 1, steps
      call update_magnetic(n, e, hx, hy)
      call update_electric(n, e, hx, hy)
    end do
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(2000, 40)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: e(:), hx(:), hy(:)
    allocate(e(n * n), hx(n * n), hy(n * n))
    call fill(e, n * n, -1., 1.); call fill(hx, n * n, -1., 1.); call fill(hy, n * n, -1., 1.)
    call tick(-1)
    !dir$ noinline
    call maxwell_kernel(n, times, e, hx, hy)
    call tick(1)
    call print_hash(e, n * n)
  end subroutine

  include '../harness/driver.inc'
end program
