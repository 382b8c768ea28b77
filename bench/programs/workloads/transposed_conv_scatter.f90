! A transposed convolution, which spreads each input pixel over a window. Idiom: the sums are scattered, and the
! window's side is known only at run time.
module workload
  implicit none
contains
  subroutine kernel_spread(nx, ny, ins, outs, side, filter, image, result)
    integer, value :: nx, ny, ins, outs, side
    real, intent(in) :: filter(side, side, outs, ins), image(nx, ny, ins)
    real, intent(inout) :: result(nx + side - 1, ny + side - 1, outs)
    integer :: c, o, x, y, p, q
    do c = 1, ins
      do y = 1, ny
        do x = 1, nx
          do o = 1, outs
            do q = 1, side
              do p = 1, side
                result(x+p-1, y+q-1, o) = result(x+p-1, y+q-1, o) + filter(p, q, o, c) * image(x, y, c)
              end do
            end do
          end do
        end do
      end do
    end do
  end subroutine
end module

program main
  use iso_fortran_env
  use workload
  implicit none
  ! The first column is the large case, the others are the `small` sweep.
  integer, volatile :: sizes(3, 5) = reshape([112,32,3, 1,1,1, 3,2,2, 17,9,5, 65,11,3], [3, 5])
  real, allocatable :: filter(:), image(:), result(:)
  integer(int64) :: t0, t1, rate, ticks = 0
  integer :: icase, n, channels, side, i
  character(16) :: arg
  call get_command_argument(1, arg)
  do icase = merge(2, 1, arg == 'small'), merge(5, 1, arg == 'small')
    n = sizes(1, icase); channels = sizes(2, icase); side = sizes(3, icase)
    filter = [(mod(i * 37, 101) / 97.0 - 0.5, i = 1, (side * channels)**2)]
    image = [(mod(i * 53, 103) / 89.0, i = 1, n * n * channels)]
    result = [(0.0, i = 1, (n + side)**2 * channels)]
    call system_clock(t0, rate)
    !dir$ noinline
    call kernel_spread(n, n, channels, channels, side, filter, image, result)
    call system_clock(t1)
    print '(z8.8, 1x, z16.16)', iparity(transfer(result, [0])), sum(int(transfer(result, [0]), int64))
    ticks = ticks + (t1 - t0)
  end do
  write(error_unit, '(a, i0, a, i6.6)') 'time: ', ticks / rate, '.', mod(ticks, rate) * 1000000 / rate
end program
