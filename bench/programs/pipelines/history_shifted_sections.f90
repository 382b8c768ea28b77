! Each cell keeps its last few values. Idiom: a section is assigned to one that it overlaps.
module workload
  implicit none
contains
  subroutine history_kernel(n, past, now)
    integer, intent(in) :: n
    real(8), intent(inout) :: past(6,n,n)
    real(8), intent(in) :: now(n,n)
    past(2:6,:,:) = past(1:5,:,:)
    past(1,:,:) = now
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(100, 300)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: past(:), now(:)
    integer :: time
    allocate(past(6 * n * n), now(n * n))
    call fill(past, size(past), 0., 1.); call fill(now, n * n, 0., 1.)
    call tick(-1)
    do time = 1, times
      !dir$ noinline
      call history_kernel(n, past, now)
    end do
    call tick(1)
    call print_hash(past, size(past))
  end subroutine

  include '../harness/driver.inc'
end program
