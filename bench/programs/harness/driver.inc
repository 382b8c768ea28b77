! Data, timing and output for the Fortran programs of `bodies` and `pipelines`. It follows `contains` in the main program, which
! supplies `run(n, times)`. That calls `tick` before and after its kernel.
  subroutine run_cases(large, times)
    integer, intent(in) :: large, times
    integer, volatile :: sizes(8) = [1, 2, 3, 7, 31, 33, 65, 130]
    integer(8) :: rate
    integer :: i
    character(16) :: argument
    call get_command_argument(1, argument)
    if (argument == 'small') then
      do i = 1, size(sizes)
        call run(sizes(i), 2)
      end do
    else
      sizes(1) = large
      call run(sizes(1), times)
    end if
    call system_clock(count_rate=rate)
    write(0, '(a, i0, a, i6.6)') 'time: ', ticks / rate, '.', mod(ticks, rate) * 1000000 / rate
  end subroutine

  subroutine tick(sign)
    integer, intent(in) :: sign
    integer(8) :: now
    call system_clock(now)
    ticks = ticks + sign * now
  end subroutine

  subroutine fill(x, n, low, high)
    integer, intent(in) :: n
    real, intent(in) :: low, high
    real(8), intent(out) :: x(n)
    integer(8), save :: state = 1
    integer :: i
    do i = 1, n
      state = mod(state * 48271, 2147483647_8)
      x(i) = low + (high - low) * (state / 2147483647d0)
    end do
  end subroutine

  subroutine print_hash(x, n)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    integer(8), parameter :: prime = 2_8**50 - 27
    integer(8) :: hash, bits
    integer :: i
    hash = 1
    do i = 1, n
      bits = transfer(x(i), 0_8)
      hash = mod(mod(hash * 8191 + ibits(bits, 0, 32), prime) * 8191 + ibits(bits, 32, 32), prime)
    end do
    print '(z16.16)', hash
  end subroutine
