! The longest stable time step, and the cell that limits it. Idiom: a minimum with its two indices.
module workload
  implicit none
contains
  subroutine step_kernel(n, density, pressure, speed, found)
    integer, intent(in) :: n
    real(8), intent(in) :: density(n,n), pressure(n,n), speed(n,n)
    real(8), intent(out) :: found(3)
    real(8) :: step, least
    integer :: i, j, at_i, at_j
    least = huge(least); at_i = 0; at_j = 0
    do j = 1, n
      do i = 1, n
        step = 0.7d0 / (abs(speed(i,j)) + sqrt(1.4d0 * pressure(i,j) / density(i,j)))
        if (step < least) then
          least = step; at_i = i; at_j = j
        end if
      end do
    end do
    found = [least, real(at_i, 8), real(at_j, 8)]
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(200, 700)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: density(:,:), pressure(:,:), speed(:,:)
    real(8) :: found(3)
    integer :: time
    allocate(density(n,n), pressure(n,n), speed(n,n))
    call fill(density, n * n, 1., 2.); call fill(pressure, n * n, 1., 2.); call fill(speed, n * n, -1., 1.)
    call tick(-1)
    do time = 1, times
      !dir$ noinline
      call step_kernel(n, density, pressure, speed, found)
    end do
    call tick(1)
    call print_hash(found, 3)
  end subroutine

  include '../harness/driver.inc'
end program
