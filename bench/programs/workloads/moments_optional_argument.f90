! The cross moments of two sets of variables, and if wanted the sums of the second. Idiom: an
! OPTIONAL argument, whose presence is tested inside the nest.
module workload
  use iso_fortran_env
  implicit none
  integer, parameter :: wp = real64
contains
  subroutine kernel_moments(m, n, samples, x, y, moments, totals)
    integer, intent(in) :: m, n, samples
    real(wp), intent(in) :: x(m, samples), y(n, samples)
    real(wp), intent(inout) :: moments(m, n)
    real(wp), intent(inout), optional :: totals(n)
    integer :: i, j, s
    do s = 1, samples
      do j = 1, n
        if (present(totals)) totals(j) = totals(j) + y(j, s)
        do i = 1, m
          moments(i, j) = moments(i, j) + x(i, s) * y(j, s)
        end do
      end do
    end do
  end subroutine

  subroutine fill(x, n, seed)
    integer, intent(in) :: n, seed
    real(wp), intent(out) :: x(n)
    integer(int64) :: state, i
    state = seed
    do i = 1, n
      state = mod(state * 48271, 2147483647_int64)
      x(i) = real(state, wp) / 2147483647.0_wp - 0.5_wp
    end do
  end subroutine

  subroutine mix(hash, x, n)
    integer(int64), intent(inout) :: hash
    integer, intent(in) :: n
    real(wp), intent(in) :: x(n)
    integer(int64), parameter :: prime = 2_int64**50 - 27
    integer(int64) :: bits, i
    do i = 1, n
      bits = transfer(x(i), 0_int64)
      hash = mod(hash * 8191 + ibits(bits, 0, 32), prime)
      hash = mod(hash * 8191 + ibits(bits, 32, 32), prime)
    end do
  end subroutine
end module

program main
  use workload
  implicit none
  ! The first column is the large case, the others are the `small` sweep.
  integer, volatile :: sizes(3, 14) = reshape([ &
    900,600,700, 0,3,2, 3,0,2, 3,2,0, 1,1,1, 2,2,2, 3,3,3, 7,7,7, 31,31,31, 33,33,33, &
    65,65,65, 1,65,7, 33,7,65, 65,31,2], [3, 14])
  integer(int64) :: hash, t0, t1, rate, ticks = 0
  integer :: icase, m, n, p
  character(16) :: arg
  real(wp), allocatable :: a(:,:), b(:,:), c(:,:), totals(:)
  call get_command_argument(1, arg)
  do icase = merge(2, 1, arg == 'small'), merge(14, 1, arg == 'small')
    m = sizes(1, icase); n = sizes(2, icase); p = sizes(3, icase)
    allocate(a(m, p), b(n, p), c(m, n), source=0.0_wp)
    allocate(totals(n), source=0.0_wp)
    call fill(a, size(a), 1); call fill(b, size(b), 2)
    call system_clock(t0, rate)
    !dir$ noinline
    call kernel_moments(m, n, p, a, b, c, totals)
    !dir$ noinline
    call kernel_moments(m, n, p, a, b, c)
    call system_clock(t1)
    ticks = ticks + (t1 - t0)
    hash = 1
    call mix(hash, c, size(c)); call mix(hash, totals, n)
    print '(z16.16)', hash
    deallocate(a, b, c, totals)
  end do
  write(error_unit, '(a, i0, a, i6.6)') 'time: ', ticks / rate, '.', &
    mod(ticks, rate) * 1000000 / rate
end program
