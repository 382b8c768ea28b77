! The cheapest way to merge each range of items. Idiom: a minimum that first takes in the neighbouring
! range, and then loops over the split points, across the columns.
module workload
  implicit none
contains
  subroutine kernel_merge(n, fee, cost)
    integer, intent(in) :: n, fee(n)
    integer, intent(inout) :: cost(n, n)
    integer :: first, last, cut
    do first = n - 1, 1, -1
      do last = first + 1, n
        cost(last, first) = min(cost(last, first), cost(last - 1, first) + fee(last))
        do cut = first, last - 1
          cost(last, first) = min(cost(last, first), cost(cut, first) + cost(last, cut + 1))
        end do
      end do
    end do
  end subroutine
end module

program main
  use iso_fortran_env
  use workload
  implicit none
  ! The first entry is the large case, the others are the `small` sweep.
  integer, volatile :: sizes(7) = [1100, 0, 1, 2, 7, 33, 131]
  integer(int64) :: state, t0, t1, rate, ticks = 0
  integer :: icase, n, i, j
  character(16) :: arg
  integer, allocatable :: cost(:,:), fee(:)
  call get_command_argument(1, arg)
  do icase = merge(2, 1, arg == 'small'), merge(7, 1, arg == 'small')
    n = sizes(icase); state = 1
    allocate(cost(n, n), fee(n))
    do j = 1, n
      do i = 1, n
        state = mod(state * 48271, 2147483647_int64)
        cost(i, j) = int(mod(state, 100000_int64))
      end do
      fee(j) = int(mod(state, 1000_int64))
    end do
    call system_clock(t0, rate)
    !dir$ noinline
    call kernel_merge(n, fee, cost)
    call system_clock(t1)
    ticks = ticks + (t1 - t0)
    do j = 1, n
      do i = 1, n
        state = ieor(ishftc(state, 7), int(cost(i, j), int64))
      end do
    end do
    print '(z16.16)', state
    deallocate(cost, fee)
  end do
  write(error_unit, '(a, f9.6)') 'time: ', real(ticks, real64) / rate
end program
