! Diffusion in a box. Idiom: the last subscript picks the old or the new field, by the parity of the step.
module workload
  implicit none
contains
  subroutine diffusion_kernel(n, steps, u)
    integer, intent(in) :: n, steps
    real(8), intent(inout) :: u(0:n+1, 0:n+1, 0:n+1, 0:1)
    integer :: t, i, j, k, old, new
    do t = 0, steps - 1
      old = mod(t, 2); new = 1 - old
      do k = 1, n
        do j = 1, n
          do i = 1, n
            u(i,j,k,new) = 0.4d0 * u(i,j,k,old) + 0.1d0 * (u(i-1,j,k,old) + u(i+1,j,k,old) + u(i,j-1,k,old) &
                                                           + u(i,j+1,k,old) + u(i,j,k-1,old) + u(i,j,k+1,old))
          end do
        end do
      end do
    end do
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(230, 16)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: u(:)
    allocate(u(2 * (n + 2)**3))
    call fill(u, size(u), 0., 1.)
    call tick(-1)
    !dir$ noinline
    call diffusion_kernel(n, times, u)
    call tick(1)
    call print_hash(u, size(u))
  end subroutine

  include '../harness/driver.inc'
end program
