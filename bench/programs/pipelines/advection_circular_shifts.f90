! Advection around a channel, to fourth order. Idiom: `cshift` by one and by two along the rows.
! flang 22 gets circular shifts wrong where LLVM makes `memcpy` of them, with Lory or without.
! flags: -mllvm -disable-loop-idiom-all
module workload
  implicit none
contains
  subroutine advection_kernel(n, wind, q, change)
    integer, intent(in) :: n
    real(8), intent(in) :: wind(n,n), q(n,n)
    real(8), intent(out) :: change(n,n)
    change = wind * (8 * (cshift(q, 1, 1) - cshift(q, -1, 1)) - (cshift(q, 2, 1) - cshift(q, -2, 1)))
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(700, 30)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: wind(:), q(:), change(:)
    integer :: time
    allocate(wind(n * n), q(n * n), change(n * n))
    call fill(wind, n * n, -1., 1.); call fill(q, n * n, 0., 1.)
    call tick(-1)
    do time = 1, times
      !dir$ noinline
      call advection_kernel(n, wind, q, change)
    end do
    call tick(1)
    call print_hash(change, n * n)
  end subroutine

  include '../harness/driver.inc'
end program
