! Upwind advection of a tracer. Idiom: pointer arguments, whose strides are run-time numbers of bytes.
module workload
  implicit none
contains
  subroutine kernel_advect(next, now, u, v, c)
    real, pointer :: next(:,:), now(:,:), u(:,:), v(:,:)
    real, value :: c
    integer :: i, j
    do j = 2, size(now, 2)
      do i = 2, size(now, 1)
        next(i,j) = now(i,j) - c * ((now(i,j) - now(i-1,j)) / u(i,j) + (now(i,j) - now(i,j-1)) / v(i,j))
      end do
    end do
  end subroutine
end module

program main
  use iso_fortran_env
  use workload
  implicit none
  ! The first column is the large case, the others are the `small` sweep.
  integer, volatile :: sizes(3, 5) = reshape([300,200,1500, 1,1,1, 3,2,2, 17,5,3, 131,97,4], [3, 5])
  real, pointer :: a(:,:), b(:,:), u(:,:), v(:,:)
  integer(int64) :: t0, t1, rate, ticks = 0
  integer :: icase, nx, ny, step, i
  character(16) :: arg
  call get_command_argument(1, arg)
  do icase = merge(2, 1, arg == 'small'), merge(5, 1, arg == 'small')
    nx = sizes(1, icase); ny = sizes(2, icase)
    allocate(a(nx, ny), b(nx, ny), u(nx, ny), v(nx, ny))
    a = reshape([(1 + mod(i * 37, 101) / 128.0, i = 1, nx * ny)], [nx, ny])
    b = a; u = a + 1; v = 4 - a
    call system_clock(t0, rate)
    do step = 1, sizes(3, icase)
      !dir$ noinline
      call kernel_advect(b, a, u, v, 0.01)
      !dir$ noinline
      call kernel_advect(a, b, u, v, 0.01)
    end do
    call system_clock(t1)
    print '(z8.8, 1x, z16.16)', iparity(transfer(a, [0])), sum(int(transfer(a, [0]), int64))
    deallocate(a, b, u, v)
    ticks = ticks + (t1 - t0)
  end do
  write(error_unit, '(a, i0, a, i6.6)') 'time: ', ticks / rate, '.', mod(ticks, rate) * 1000000 / rate
end program
